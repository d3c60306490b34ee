from ascendc.cli import main

main()
