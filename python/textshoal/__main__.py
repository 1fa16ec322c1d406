from textshoal.cli import main

# Dask's workers import this module again.
if __name__ == "__main__":
    raise SystemExit(main())
