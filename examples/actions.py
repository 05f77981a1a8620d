"""Controls a mock media player with gestures, and exits on `grab`: python examples/actions.py [SERVER]"""

import os
import sys

from handcue.client import Client

player = {"track": 1, "volume": 5, "playing": False}
ACTIONS = {
    "swipe_right": lambda: player.update(track=player["track"] + 1),
    "swipe_left": lambda: player.update(track=max(player["track"] - 1, 1)),
    "swipe_up": lambda: player.update(volume=min(player["volume"] + 1, 10)),
    "swipe_down": lambda: player.update(volume=max(player["volume"] - 1, 0)),
    "tap": lambda: player.update(playing=not player["playing"]),
    "grab": sys.exit,
}

client = Client(*sys.argv[1:2], token=os.environ.get("HANDCUE_TOKEN"), wait=True)
for gesture in client.gestures("camera", labels=list(ACTIONS)):
    ACTIONS[gesture.label]()
    print(gesture.label, player, flush=True)
