site_name: elnet-rs
theme: readthedocs
nav:
  - Guide: index.md
  - Coming from pense, glmnet or scikit-learn: coming-from.md
  - The three solvers: solvers.md
  - API reference: api.md
  - Benchmarks: benchmarks.md
  - Architecture: architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            inherited_members: true
            filters: ["!^_"]
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
