"""Recognition in one process, without a server: python examples/no_server.py [SOURCE]"""

import sys

from handcue.streaming import Recognizer, open_source

stream = Recognizer.load().open_stream()
for event in stream.play(open_source(sys.argv[1] if sys.argv[1:] else "simulated")):
    print(f"{event.time:5.1f} s  {event.label}")
