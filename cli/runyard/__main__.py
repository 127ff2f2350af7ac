from runyard.main import main

main()
