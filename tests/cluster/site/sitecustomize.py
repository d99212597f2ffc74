"""Keeps the rig's hosts from aiming at an outside address.

Ray finds a node's own address by asking for the route to a public DNS server. Here it asks for the
route to the head instead.
"""

import os
import sys
from importlib.machinery import PathFinder


class Redirect:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "ray._common.network_utils":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_redirect(module):
            load(module)
            find = module.node_ip_address_from_perspective
            module.node_ip_address_from_perspective = lambda _=None: find(os.environ["RIG_PEER"])

        spec.loader.exec_module = load_and_redirect
        return spec


sys.meta_path.insert(0, Redirect)
