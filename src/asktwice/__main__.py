from asktwice.cli.main import main

main()
