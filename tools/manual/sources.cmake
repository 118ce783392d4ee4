target_sources(ktrace PRIVATE
  manual/bash.c manual/completion.c manual/fish.c manual/man.c manual/words.c manual/zsh.c)
