"""One program in each of several languages, and the releases that it is tried on."""
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache

from harness import BUILD, WORKLOADS, words
from runtimes import from_conda

SOURCES = WORKLOADS / "cart"
# From conda-forge. The oldest and the newest are always tried, and the system's own.
RELEASES = {"php": ["8.1", "8.5"], "ruby": ["3.1", "3.2", "3.3", "3.4", "4.0"],
            "perl": ["5.32", "5.44"], "dotnet": ["8", "9", "10"], "erlang": ["27", "28", "29"]}
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M"]


@dataclass
class Language:
    name: str  # As a marker of missing frames has it.
    source: str
    chain: tuple
    prices: str
    taxes: str
    descend: str


def in_file(file, *names):
    return tuple(f"{name} ({file})" for name in names)


def language(name, source, names, file=None):
    frames = in_file(file, *names.split()) if file else names.split()
    return Language(name, source, tuple(frames[:3]), *frames[3:])


LANGUAGES = {
    "php": language("PHP", "cart.php", r"App\route App\Cart::checkout App\Cart::totals "
                    r"App\Cart::prices App\Cart::taxes App\descend", "cart.php"),
    "ruby": language("Ruby", "cart.rb", "Object#route App::Cart.checkout App::Cart#totals "
                     "Pricing#prices App::Cart#taxes Object#descend", "cart.rb"),
    "perl": language("Perl", "cart.pl", "main::route App::Cart::checkout App::Cart::totals "
                     "App::Cart::prices App::Cart::taxes main::descend", "cart.pl"),
    "dotnet": language(".NET", "Cart.cs", "App.Cart.Route App.Cart.Checkout App.Cart.Totals "
                       "App.Cart.Prices App.Cart.Taxes App.Cart.Descend"),
    "erlang": language("Erlang", "cart.erl", "cart:route/0 cart:checkout/0 cart:totals/0 "
                       "cart:prices/2 cart:taxes/2 cart:descend/2"),
}


def releases(*runtimes):
    """As "ruby-4.0". "ruby-" is the system's own, and Debian has no .NET."""
    def others(all_of_them):
        if not shutil.which("micromamba"):
            return []
        return all_of_them if os.environ.get("EMBER_ALL_RELEASES") else [all_of_them[0],
                                                                         all_of_them[-1]]

    return [f"{runtime}-{release}" for runtime in runtimes or LANGUAGES
            for release in [""] * (runtime != "dotnet") + others(RELEASES[runtime])]


def program_of(runtime, release):
    if runtime == "dotnet":
        return from_conda(f"dotnet{release}", f"dotnet-aspnetcore={release}",
                          f"dotnet-sdk={release}") / "lib" / "dotnet" / "dotnet"
    name = "erl" if runtime == "erlang" else runtime
    if not release:
        return shutil.which(name)
    return from_conda(f"{runtime}{release}", f"{runtime}={release}") / "bin" / name


def compile_dotnet(source, folder, framework="Microsoft.NETCore.App",
                   options=("-debug:portable",)):
    """With the oldest compiler and libraries, so that it runs on each release."""
    dotnet = program_of("dotnet", "8")
    output = folder / f"{source.stem}.dll"
    libraries = [f"-r:{path}" for path in dotnet.parent.glob("shared/*/*/*.dll")
                 if "Native" not in path.name]
    subprocess.run(words([dotnet, *dotnet.parent.glob("sdk/*/Roslyn/bincore/csc.dll"), "-nologo",
                          "-optimize", *options, f"-out:{output}", *libraries, source]),
                   env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}, check=True)
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "Major", "framework": {"name": framework, "version": "8.0.0"},
        "configProperties": {"System.Globalization.Invariant": True}}}))
    return output


@cache
def compiled(runtime):
    folder = BUILD / "carts" / f"{runtime}-{os.environ.get('PYTEST_XDIST_WORKER', '')}"
    folder.mkdir(parents=True, exist_ok=True)
    if runtime == "dotnet":
        return compile_dotnet(SOURCES / "Cart.cs", folder)
    subprocess.run(["erlc", "-o", folder, SOURCES / "cart.erl"], check=True)
    return folder


class Cart:
    def __init__(self, name):
        self.runtime, _, self.release = name.partition("-")
        self.language = LANGUAGES[self.runtime]
        self.program = program_of(self.runtime, self.release)

    def command(self, mode, seconds, *options):
        if self.runtime == "erlang":
            return [self.program, *options, "-noshell", "+S", 1, "+sbwt", "none", "-pa",
                    compiled("erlang"), "-run", "cart", "main", mode, float(seconds)]
        source = compiled("dotnet") if self.runtime == "dotnet" else SOURCES / self.language.source
        return [self.program, *options, source, mode, seconds]

    @property
    def jit_options(self):
        if self.runtime == "ruby":
            return ["--yjit"]
        return ["-dzend_extension=opcache"] * (self.release == "8.1") + PHP_JIT
