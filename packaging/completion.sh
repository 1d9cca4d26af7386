# Bash completion for heapsift. The names of commands and flags come from --help.
# shellcheck shell=bash

_heapsift_offer() {
  # Right after --flag=, the current word is the = itself.
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

# Prints the pids and names of the profiled processes. Any user can choose a
# name, and compgen expands its words, so only plain names are printed.
_heapsift_targets() {
  "$1" ps 2>/dev/null | awk '$1 ~ /^[0-9]+$/ && $NF != "none" {
    print $1
    if ($3 ~ /^[A-Za-z0-9_][A-Za-z0-9_.+-]*$/) print $3
  }'
}

_heapsift() {
  local heapsift=${COMP_WORDS[0]/#\~/$HOME} subcommand=${COMP_WORDS[1]} i
  local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  # Left empty, it falls back to file names.
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    _heapsift_offer -W "--help --version $("$heapsift" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
    return
  fi
  for ((i = 2; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    [[ $previous != -- ]] || _heapsift_offer -c
    return
  done

  # Bash splits --flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  # Unlike that of run and check, dump's --mappings takes no value.
  [[ $subcommand:$previous != dump:--mappings ]] || previous=
  [[ $subcommand:$previous != top:--sort ]] || previous=top:--sort
  case $previous in
    top:--sort) _heapsift_offer -W 'heap calls allocated' ;;
    --allocator) _heapsift_offer -W 'system tcmalloc jemalloc' ;;
    --method | --stacktrace-method) _heapsift_offer -W 'cfi fp libunwind libgcc none' ;;
    --guard-side) _heapsift_offer -W 'both end start' ;;
    --exit-profiles) _heapsift_offer -W 'all first none' ;;
    --sort) _heapsift_offer -W 'heap peak rss pid ppid program started' ;;
    --python) _heapsift_offer -W 'all frames off' ;;
    --ruby) _heapsift_offer -W 'all off' ;;
    --children | --mappings) _heapsift_offer -W '0 1' ;;
    --by) _heapsift_offer -W thread ;;
    --ledger-dir | --sysroot) _heapsift_offer -d ;;
    # These take a path, or a value that cannot be guessed.
    -o | --output | --pprof | --suppressions | --base | --diff-base) ;;
    --label | --older-than | --interval | -n | --sites | --listen | --sample-bytes | --fail-over) ;;
    *)
      if [[ $word == -* ]]; then
        _heapsift_offer -W "$("$heapsift" "$subcommand" --help 2>/dev/null |
          awk '/^  -/ { gsub(",", " ", $1); print $1 }')"
      elif [[ $subcommand == attach ]]; then
        _heapsift_offer -W "$(cd /proc && echo [0-9]*)"
      elif [[ $subcommand =~ ^(why|report|diff|dump|top|serve|set|ps)$ ]]; then
        _heapsift_offer -W "$(_heapsift_targets "$heapsift")"
      fi
      ;;
  esac
}

complete -o default -F _heapsift heapsift
