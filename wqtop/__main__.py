from wqtop.cli import main

raise SystemExit(main())
