site_name: jaxdl
strict: true
exclude_docs: "*.py*"
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [docs/api/fence_doctests.py]
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
nav:
  - index.md
  - Guide:
      - migration.md
      - Training: training.md
      - Models: models.md
      - Layers: layers.md
      - Preprocessing: preprocessing.md
      - Sparse updates: sparse.md
      - Search: search.md
      - Optimizers: optimizers.md
      - losses_and_metrics.md
      - Kernels: ops.md
      - examples.md
  - Background:
      - performance.md
      - Differences: differences.md
      - formats.md
      - architecture.md
  - API reference:
      - train: api/train.md
      - search: api/search.md
      - models: api/models.md
      - nn: api/nn.md
      - optim: api/optim.md
      - losses: api/losses.md
      - metrics: api/metrics.md
      - preprocessing: api/preprocessing.md
      - ops: api/ops.md
      - datasets: api/datasets.md
