"""Embeds a JVM, ends on SIGQUIT as many servers do, and spins in generated code.

Usage: jvm_host.py LIBJVM STALLING_AGENT
"""
import ctypes
import struct
import sys
from pathlib import Path
from signal import SIGQUIT

JNI_VERSION = 0x10008

Path("/proc/self/comm").write_text("java")
jvm, interface = ctypes.c_void_p(), ctypes.c_void_p()
no_options = struct.pack("iiPP", JNI_VERSION, 0, 0, 0)
create = ctypes.CDLL(sys.argv[1]).JNI_CreateJavaVM
assert create(ctypes.byref(jvm), ctypes.byref(interface), no_options) == 0
libc = ctypes.CDLL(None)
libc.signal(SIGQUIT, libc._exit)
print("warm", flush=True)
ctypes.CDLL(sys.argv[2]).Agent_OnLoad(None, None, None)
