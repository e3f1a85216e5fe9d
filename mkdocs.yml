# The docs site, which `zensical build` writes to site/.
site_name: fsmeta
site_description: Will feature selection help your model, and which columns should you keep?
use_directory_urls: false # So that the built site also opens from the file system.
exclude_docs: |
  generate.py
  griffe_extension.py
  __pycache__

theme:
  font: false # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false} # tests/docs checks the names.
            extensions: [docs/griffe_extension.py]
            heading_level: 3
            members: false
            separate_signature: true
            merge_init_into_class: true
            show_root_heading: true
            show_bases: false
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/boosting.md
      - guides/constraints.md
      - guides/biomarkers.md
      - guides/time-series.md
      - guides/survival.md
      - guides/large-data.md
      - guides/benchmark.md
      - guides/openml.md
  - pitfalls.md
  - glossary.md
  - Reference:
      - reference/advice.md
      - reference/files.md
      - reference/columns.md
      - reference/estimators.md
      - reference/selectors.md
      - reference/plugins.md
      - reference/studies.md
      - reference/reports.md
      - reference/openml.md
      - reference/meta-models.md
      - reference/catalogue.md
      - reference/leaderboard.md
      - reference/commands.md
      - reference/api.md
      - architecture.md
  - appendix.md
