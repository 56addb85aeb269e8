- id: check-manifests
  name: Check Kubernetes manifests
  description: Judges the repository's manifests, charts and overlays by a benchmark.
  language: python
  entry: compliance-operator check manifests --format table
  args: [--fail-on=high, .]
  # A changed role, value or patch changes the findings of other files, so the whole repository is judged.
  pass_filenames: false
  always_run: true
