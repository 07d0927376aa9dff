# From the course folder: conda env create -f environment.yml && conda activate tritonlab && tritonlab lab
name: tritonlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch>=2.11
  - triton>=3.6,<3.10
  - c-compiler
  - cxx-compiler
  - anywidget>=0.9
  - beautifulsoup4>=4.12
  - cloudpickle>=3.0
  - humanize>=4.12
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.2
  - matplotlib-base>=3.8
  - mistune>=2.0.3
  - msgpack-python>=1.0
  - nbgrader>=0.9.5,<0.10
  - numpy>=2.0
  - openpyxl>=3.1
  - packaging>=24
  - psutil>=5.9
  - pydantic>=2.12
  - pygments>=2.17
  - python-dateutil>=2.8
  - rich>=13
  - scipy>=1.13
  - sqlalchemy>=1.4
  - typer>=0.15
  - pip
  - pip:
      # This also brings copydetect, which conda-forge lacks.
      - --editable .[cuda]
