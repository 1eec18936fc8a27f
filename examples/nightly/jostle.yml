# For .github/workflows/. It expects jostle.toml and jostle-known.toml at the top of your repository, and the
# repository variable JOSTLE_REPOSITORY, as OWNER/NAME.
name: Jostle
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.JOSTLE_REPOSITORY }}
          path: jostle-source
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: jostle-source/environment.yml
          cache-environment: true
      - name: Install Jostle
        run: |
          pip install ./jostle-source
          jostle setup onnxruntime==latest

      - name: Fetch the last night's corpus
        uses: actions/cache/restore@v4
        with:
          path: jostle-corpus
          key: jostle-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jostle-corpus-

      # This step fails the job for a regression that jostle-known.toml does not list, or if too little was judged.
      - name: Fuzz
        run: jostle fuzz compiler

      - name: Keep the corpus
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: jostle-corpus
          key: jostle-corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report
        if: ${{ !cancelled() }}
        run: |
          jostle report night --format markdown >> "$GITHUB_STEP_SUMMARY"
          jostle report night --out night/jostle.sarif
          jostle report night
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: night/jostle.sarif
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: night
          path: |
            night
            !night/corpus
