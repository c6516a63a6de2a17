from provenance_hooks.main import main

raise SystemExit(main())
