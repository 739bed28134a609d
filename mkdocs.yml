site_name: rwojax
strict: true
use_directory_urls: false # so that the site opens from disk
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the internet
hooks: [manual/hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            separate_signature: true
            members_order: source
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tune an instrument:
      - tuning.md
  - Train on your own task:
      - your-own-task.md
      - extending.md
      - configuration.md
      - runs.md
      - instruments.md
      - export.md
      - scaling.md
  - Reproduce the paper:
      - reproducing.md
      - tasks.md
      - targets.md
      - track-files.md
      - buildings.md
      - students.md
  - Method and results:
      - method.md
      - results.md
      - performance.md
  - Reference:
      - python.md
      - commands.md
      - settings.md
      - formats.md
      - upgrading.md
  - Development:
      - architecture.md
      - contributing.md
