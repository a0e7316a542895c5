from repcore.cli import main

main()
