# What people know of the tools, beyond their definitions. docs/discovery.md describes each field.
tools:
  file_read:
    tier: core
    description: "Use for: reading a file whose path is known. Not for: searching, or a list of what a file defines."
    examples:
      - scenario: read src/lib.rs
        command: 'file_read(path="src/lib.rs")'
        reasoning: the path is known
      - show lines 10 to 40 of src/cache.rs
      - open the README
    not_examples:
      - scenario: which files mention retry?
        command: 'file_search(pattern="retry")'
        reasoning: no path is known
      - outline the functions in src/auth.rs

  file_search:
    tier: core
    description: "Use for: finding a text or a pattern anywhere in the project. Not for: the callers of a symbol, file names."
    examples:
      - scenario: which files mention timeout?
        command: 'file_search(pattern="timeout")'
        reasoning: it is about text
      - grep for TODO
      - 'search for the string "locale"'
    not_examples:
      - scenario: who calls parse_config?
        command: 'references_to_symbol_name(symbol="parse_config")'
        reasoning: a text search also hits comments
      - list the files named like cursor

  splice_patch:
    tier: core
    description: "Use for: replacing the body of one function or type. Not for: a change across several files."
    examples:
      - scenario: make next_job return early
        command: 'splice_patch(path="src/queue.rs", symbol="next_job", replacement="…")'
        reasoning: one symbol changes
      - patch open_socket to retry
      - rewrite the body of flush_cache
    not_examples:
      - scenario: move verify_user into its own module
        command: 'splice_plan(steps=[…])'
        reasoning: several files change together
      - fix a typo in a comment

  llm_explain:
    tier: core
    description: "Use for: explaining an error or a piece of code. Not for: finding errors."
    examples:
      - scenario: explain this borrow error
        command: 'llm_explain(text="…")'
        reasoning: the error is at hand
      - what does this macro do?
      - put render_page in plain language
    not_examples:
      - scenario: are there compiler errors?
        command: 'lsp_check()'
        reasoning: that needs the compiler
      - run the failing test

  bash_exec:
    tier: core
    description: "Use for: running tests, builds and other programs. Not for: a job that another tool has."
    examples:
      - scenario: run the test suite
        command: 'bash_exec(command="cargo test")'
        reasoning: no other tool runs tests
      - start the dev server
      - time the benchmark
    not_examples:
      - scenario: show the commit history
        command: 'git_log()'
        reasoning: git has tools of its own
      - count the lines of src/main.rs

  approval_granted:
    tier: internal

  splice_plan:
    description: "Use for: a refactor, or any multi-step change across several files. Not for: a change to one function."
    keywords: [refactor, multi-step]
    triggers:
      - after_tools: [file_read, file_search]
    examples:
      - scenario: refactor the retry handling across all modules
        command: 'splice_plan(steps=[…])'
        reasoning: it applies whole or not at all
      - split src/server.rs into smaller modules
      - move load_plugins and update its callers
    not_examples:
      - scenario: replace the body of next_job
        command: 'splice_patch(…)'
        reasoning: one symbol changes
      - explain what refactoring means

  file_write:
    description: "Use for: writing or saving the whole content of a file. Not for: a change to a few lines."
    keywords: [write, save]
    examples:
      - scenario: save this as notes.md
        command: 'file_write(path="notes.md", content="…")'
        reasoning: the whole content is given
      - write the output to report.txt
      - overwrite config.toml with these settings
    not_examples:
      - scenario: write a haiku about autumn
        reasoning: no file is involved
      - change line 12 of src/main.rs

  file_create:
    description: "Use for: a new file that must not exist yet. Not for: replacing a file."
    keywords: [new file]
    examples:
      - scenario: create a new file for the cache tests
        command: 'file_create(path="tests/cache.rs", content="…")'
        reasoning: it fails if one exists
      - add a new file named CHANGELOG.md
      - start an empty module
    not_examples:
      - scenario: overwrite the existing config
        command: 'file_write(…)'
        reasoning: the file is there
      - which files are new since the last commit?

  file_edit:
    description: "Use for: editing a range of lines in a file. Not for: replacing a whole function."
    keywords: [edit line]
    examples:
      - scenario: edit lines 3 to 9 of src/auth.rs
        command: 'file_edit(path="src/auth.rs", start_line=3, end_line=9, text="…")'
        reasoning: the lines are known
      - fix the typo on line 12
      - delete the last two lines
    not_examples:
      - scenario: rewrite the body of verify_user
        command: 'splice_patch(…)'
        reasoning: it checks that the result compiles
      - save this as a whole new document

  file_glob:
    description: "Use for: listing all files whose names match a glob. Not for: text within files."
    keywords: [glob, all files]
    examples:
      - scenario: list all files under tests/
        command: 'file_glob(pattern="tests/**")'
        reasoning: only names matter
      - which paths match src/**/*.rs?
      - glob for the YAML files
    not_examples:
      - scenario: search all files for the word timeout
        command: 'file_search(pattern="timeout")'
        reasoning: it is about content
      - explain how glob syntax works

  symbols_in_file:
    description: "Use for: the functions and types that one file defines. Not for: where a symbol is used."
    keywords: [functions, types]
    examples:
      - scenario: which functions does src/queue.rs define?
        command: 'symbols_in_file(path="src/queue.rs")'
        reasoning: an outline is cheaper than the file
      - outline the types in src/config.rs
      - list the constants in this module
    not_examples:
      - scenario: which functions call flush_cache?
        command: 'references_to_symbol_name(symbol="flush_cache")'
        reasoning: it asks for callers
      - explain how sum types work

  references_to_symbol_name:
    description: "Use for: the callers of a function, or where a type is used. Not for: plain text in comments."
    keywords: [callers, where used]
    examples:
      - scenario: find the callers of parse_config
        command: 'references_to_symbol_name(symbol="parse_config")'
        reasoning: 'it follows the language, not the text'
      - where is Session used?
      - is anything still calling open_socket?
    not_examples:
      - scenario: which comments mention retry?
        command: 'file_search(pattern="retry")'
        reasoning: it is about text
      - what does src/auth.rs import?

  references_from_file_to_symbol_name:
    description: "Use for: the imports and dependencies of one file. Not for: packages."
    keywords: [imports, dependencies]
    examples:
      - scenario: what does src/server.rs import?
        command: 'references_from_file_to_symbol_name(path="src/server.rs")'
        reasoning: it asks what the file relies on
      - show the dependencies of this module
      - which outside symbols does src/cache.rs need?
    not_examples:
      - scenario: upgrade the npm dependencies
        command: 'bash_exec(command="npm update")'
        reasoning: those are packages
      - who depends on next_job?

  lsp_check:
    description: "Use for: diagnostics, and the errors and warnings of the compiler. Not for: running tests."
    keywords: [diagnostics]
    triggers:
      - in_output: error
    examples:
      - scenario: check the diagnostics for src/main.rs
        command: 'lsp_check(path="src/main.rs")'
        reasoning: it is quicker than a build
      - any compiler errors?
      - are there warnings left?
    not_examples:
      - scenario: run the unit tests
        command: 'bash_exec(command="cargo test")'
        reasoning: it compiles and runs nothing
      - collect network diagnostics

  git_status:
    description: "Use for: the branch, and what is staged or modified. Not for: the content of changes."
    examples:
      - scenario: which files are staged?
        command: 'git_status()'
        reasoning: names are enough
      - is the working tree clean?
      - which branch am I on?
    not_examples:
      - scenario: show the changed lines
        command: 'git_diff()'
        reasoning: it asks for content
      - what is the status of the deployment?

  git_diff:
    description: "Use for: a diff of what changed, line by line. Not for: who made a change."
    keywords: [diff, what changed]
    examples:
      - scenario: what changed in src/auth.rs?
        command: 'git_diff(path="src/auth.rs")'
        reasoning: it asks for the lines
      - diff this branch against main
      - show my staged changes
    not_examples:
      - scenario: who last touched this file?
        command: 'git_log(path="…")'
        reasoning: it asks for the author
      - what changed in Rust 2024?

  git_log:
    description: "Use for: the git history, with commits, authors and dates. Not for: uncommitted changes."
    keywords: [history, commits]
    examples:
      - scenario: show the history of src/cache.rs
        command: 'git_log(path="src/cache.rs")'
        reasoning: it lists the commits
      - list last week's commits
      - who last touched this file?
    not_examples:
      - scenario: clear my shell history
        command: 'bash_exec(command="history -c")'
        reasoning: that is not git
      - show my uncommitted changes

  memory_query:
    description: "Use for: what was decided or tried earlier, in previous sessions. Not for: old versions of code."
    keywords: [previous, earlier]
    examples:
      - scenario: what did we decide earlier about retries?
        command: 'memory_query(query="retries")'
        reasoning: it is from another session
      - did a previous session try this?
      - recall the plan for the cache
    not_examples:
      - scenario: show the previous commit
        command: 'git_log(limit=2)'
        reasoning: that is in git
      - go to the previous page

  execution_summary:
    description: "Use for: a summary of what happened in this session. Not for: summarising a document."
    keywords: [summary, what happened]
    examples:
      - scenario: what happened so far?
        command: 'execution_summary()'
        reasoning: it lists the steps of this session
      - give me a summary of this session
      - which steps failed?
    not_examples:
      - scenario: write a summary of this article
        reasoning: that needs no tool
      - what happened in the last release?

  wc:
    description: "Use for: counting the lines, words or bytes of files. Not for: reading or editing lines."
    keywords: [count, lines]
    examples:
      - scenario: count the lines of src/main.rs
        command: 'wc(paths=["src/main.rs"])'
        reasoning: the content is not needed
      - how many words has the README?
      - how large are these files?
    not_examples:
      - scenario: count the callers of next_job
        command: 'references_to_symbol_name(symbol="next_job")'
        reasoning: it is about symbols
      - edit lines 3 to 9

skills:
  parallel-research:
    path: skills/parallel-research/SKILL.md
    keywords: [research, compare, sources]
    rules:
      - keywords: [research, compare]
        min_urls: 2

workflows:
  crawl-docs:
    description: >
      Crawl a documentation site, summarize each page, and join the summaries into one guide.
      Use for: crawling the docs of one library or product. Not for: a single page.
    keywords: [crawl, docs, documentation site]
    rules:
      - keywords: [crawl, mirror]
        services: [readthedocs, docs.rs, gitbook]
