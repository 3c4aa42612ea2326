site_name: CX-Mind Review
site_dir: build/site
copyright: Research software, not a medical device. Apache-2.0.
strict: true
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [tables, toc]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - tutorial.md
  - Guides:
      - For a radiologist: reading.md
      - For a team lead: team.md
      - For a model builder: own-model.md
      - errors.md
      - For a study coordinator: studies.md
      - For an administrator: hosting.md
      - api.md
  - Reference:
      - glossary.md
      - cases.md
      - exchange.md
      - models.md
      - starter.md
      - training.md
      - evaluation.md
      - commands.md
      - formats.md
      - figures.md
      - papers.md
      - architecture.md
