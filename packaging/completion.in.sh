# Bash completion for heapsift.
# shellcheck shell=bash

_heapsift_offer() {
  # Right after --flag=, the current word is the = itself.
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

_heapsift_offer_directories() {
  # So that a slash follows. It fails unless readline is the caller.
  compopt -o filenames 2>/dev/null || true
  _heapsift_offer -d
}

_heapsift_offer_pids() {
  _heapsift_offer -W "$(cd /proc && echo [0-9]*)"
}

# The pids and names of the profiled processes. Any user can choose a name, and
# compgen expands its words, so only plain names are offered.
_heapsift_offer_targets() {
  _heapsift_offer -W "$("${COMP_WORDS[0]/#\~/$HOME}" ps 2>/dev/null |
    awk '$1 ~ /^[0-9]+$/ && $NF != "none" {
      print $1
      if ($3 ~ /^[A-Za-z0-9_][A-Za-z0-9_.+-]*$/) print $3
    }')"
}

# The build writes these from cli/usage/:
#   _heapsift_offer_commands
#   _heapsift_offer_flags COMMAND
#   _heapsift_offer_operands COMMAND
#   _heapsift_offer_values COMMAND:FLAG, which fails unless the flag takes one
# BEGIN GENERATED functions
# END GENERATED

_heapsift() {
  local subcommand=${COMP_WORDS[1]} i
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  # Left empty, it falls back to file names.
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _heapsift_offer_commands
    return
  fi
  for ((i = 2; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    [[ $previous != -- ]] || _heapsift_offer -c
    return
  done

  # Bash splits --flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  if _heapsift_offer_values "$subcommand:$previous"; then
    return
  elif [[ $word == -* ]]; then
    _heapsift_offer_flags "$subcommand"
  else
    _heapsift_offer_operands "$subcommand"
  fi
}

complete -o default -F _heapsift heapsift
