# rattler-build build --recipe conda/recipe.yaml --channel conda-forge
package:
  name: budwood
  version: "0.2.0"

source:
  path: ..

build:
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation
  python:
    entry_points:
      - budwood = budwood.cli.main:main
      - run_sepp.py = budwood.dropin:run_sepp
      - run-sepp.sh = budwood.dropin:run_sepp_sh
      - run_upp.py = budwood.dropin:run_upp
      - run_pasta.py = budwood.dropin:run_pasta
      - run_tipp3.py = budwood.dropin:run_tipp3

requirements:
  host:
    - hatchling >=1.27
    - pip
    - python 3.11.*
  run:
    - biom-format >=2.1.17
    - cyclopts >=5.11
    - filelock >=3.13
    - flask >=3.1
    - h5py >=3.11
    - numba >=0.61
    - numpy >=2
    - pandas >=2.2.2
    - platformdirs >=4
    - psutil >=5.9.4
    - python >=3.11
    - python-zlib-ng >=0.4.1
    - rich >=13.7
    - scikit-bio >=0.7.4
    - scipy >=1.13
    - threadpoolctl >=3.1
    - waitress >=3.0.2
    - xlsxwriter >=3.2
    - xopen >=2.0.1
  run_constraints:
    - distributed >=2024.8

tests:
  - script:
      - budwood demo
      - run_sepp.py --version

about:
  summary: Phylogenetic placement, taxonomic labels and abundance profiles from sequencing reads
  license: BSD-3-Clause
  license_file:
    - LICENSE
    - src/budwood/jobs/report/assets/vendor/d3.LICENSE
    - src/budwood/jobs/report/assets/vendor/plot.LICENSE
