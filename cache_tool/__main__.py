import sys

from cache_tool.main import main

sys.exit(main())
