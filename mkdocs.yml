site_name: elnet-rs
theme: readthedocs
nav:
  - Guide:
      - Overview: index.md
      - Families: families.md
      - Groups and several responses: groups.md
      - Choosing λ and α: choosing.md
      - Scaling and the correction: scaling.md
      - Exactness and statuses: exactness.md
      - Input and raw tables: input.md
      - Deploying a model: deploying.md
      - Large data: large-data.md
  - Reference:
      - Coming from other libraries: coming-from.md
      - API reference: api.md
      - The solvers: solvers.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
validation:
  anchors: warn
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
