import gc

from musigain_jobs.cli.app import app
from musigain_jobs.interrupts import interruptible


def main() -> None:
    with interruptible():
        try:
            app(prog_name="musigain")
        finally:
            gc.freeze()  # collecting torch's and Numba's objects on the way out takes a second


if __name__ == "__main__":
    main()
