packages:
  - packages/*
  - test
  - bench
engineStrict: true
allowBuilds:
  esbuild: false
