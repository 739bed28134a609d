"""`python -m rwojax.cli` is `rwo`."""

from rwojax.cli.app import main

main()
