# An OpenTelemetry Collector that writes traces to files for toolhone's night.
# In a Collector that you already run, add the exporter and the pipeline.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch:

exporters:
  file/toolhone:
    path: /traces/traces.pb
    format: proto
    compression: zstd
    # Keep enough for the nights that may be missed. The store keeps what they have read.
    rotation:
      max_megabytes: 100
      max_days: 7
      max_backups: 1000

service:
  pipelines:
    # Give it no tail sampling: a trial needs the good runs as much as the bad ones.
    traces/toolhone:
      receivers: [otlp]
      processors: [batch]
      exporters: [file/toolhone]
