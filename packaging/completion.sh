# Bash completion for heapsift. Names come from --help, so they are never stale.
# shellcheck shell=bash

_heapsift_offer() {
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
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
  case $previous in
    --allocator) _heapsift_offer -W 'system tcmalloc jemalloc' ;;
    --method | --stacktrace-method) _heapsift_offer -W 'cfi fp libunwind libgcc none' ;;
    --guard-side) _heapsift_offer -W 'both end start' ;;
    --exit-profiles) _heapsift_offer -W 'all first none' ;;
    --sort) _heapsift_offer -W 'heap peak rss pid ppid program started' ;;
    --python) _heapsift_offer -W 'all frames off' ;;
    --ledger-dir | --sysroot) _heapsift_offer -d ;;
    -o | --output | --pprof | --suppressions | --base) ;;
    *)
      if [[ $word == -* ]]; then
        _heapsift_offer -W "$("$heapsift" "$subcommand" --help 2>/dev/null |
          awk '/^  -/ { gsub(",", " ", $1); print $1 }')"
      elif [[ $subcommand =~ ^(why|report|dump|top|serve|set)$ ]]; then
        _heapsift_offer -W "$("$heapsift" ps 2>/dev/null | awk '$1 ~ /^[0-9]+$/ && $NF != "none" { print $1 }')"
      fi
      ;;
  esac
}

complete -o default -F _heapsift heapsift
