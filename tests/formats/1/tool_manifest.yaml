tools:
  get_tides:
    keywords: [tide, harbour]
