format: jb-book
root: book/index
parts:
  - caption: "Part I: Build it"
    chapters:
      - file: book/01-backprop-versus-forward-forward
      - file: book/02-goodness
      - file: book/03-normalisation
      - file: book/04-label-overlay
      - file: book/05-layer-wise-training
      - file: book/06-prediction
  - caption: "Part II: Make it good"
    chapters:
      - file: book/07-from-7-percent-to-1-3
      - file: book/08-making-it-fast
  - caption: Reference
    chapters:
      - file: book/package
      - file: book/api
      - file: book/results
      - file: book/paper-map
      - file: book/troubleshooting
      - file: book/bibliography
