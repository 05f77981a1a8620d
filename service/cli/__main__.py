from handcue.service.cli import main

main()
