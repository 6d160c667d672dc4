# Of the rules that hold for a request, the most confident chooses the pattern.
processing_patterns:
  critical_thinking:
    description: Work in one careful pass, and check each conclusion before the next step.
    rules:
      - keywords: [security, vulnerability, architecture, trade-off, tradeoff, root cause, pros and cons, threat model, prove, critique]
        confidence: 0.85
  parallel_flash:
    description: Handle each item on its own and at the same time, with a small model if there is one; then combine.
    rules:
      - min_items: 3
        confidence: 0.8
  parallel_io:
    description: Fetch everything at the same time, then reason over it once.
    rules:
      - min_urls: 2
        confidence: 0.75
      - keywords: [fetch, download, read, open, load, crawl, scrape, compare]
        min_items: 2
        confidence: 0.75
  single_reasoning:
    description: Work through it in one pass.
    rules:
      - confidence: 0.7
