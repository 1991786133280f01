from shortcutlab.cli import main

main()
