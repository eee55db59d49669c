from sleepward.main import main

main()
