"""Checks that the first holder of jq, Lua, ninja and SQLite lies in each one's own logic, and in
none of its allocation wrappers. Debian's ninja has no symbols, so give one that has."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from trials.real_holders import run

ROWS = 50_000
LUA = """#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
int main(int count, char **words) {
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    return luaL_dostring(lua, words[1]);
}"""
SQLITE = """#include <sqlite3.h>
int main(int count, char **words) {
    sqlite3 *base;
    return sqlite3_open(":memory:", &base) || sqlite3_exec(base, words[1], 0, 0, 0);
}"""
# From each program's source: the functions that only pass a size on.
WRAPPERS = re.compile(r"jv_mem_|luaL_alloc|l_alloc|luaM_|luaC_newobj|std::|__gnu_cxx::|operator new"
                      r"|sqlite3(Mem|Db|_)?(Malloc|Realloc|malloc|realloc)|pcache1Alloc$|.*\+0x")


def commands(folder: Path, ninja: Path | None) -> dict[str, str]:
    """Debian's static libraries keep the symbols that its programs have lost."""
    for name, source, library in ("lua", LUA, "lua5.4"), ("sqlite", SQLITE, "sqlite3"):
        subprocess.run(["cc", "-xc", "-", "-o", folder / name, f"-l:lib{library}.a", "-lm"],
                       input=source, text=True, check=True)
    (folder / "rows.json").write_text(json.dumps(
        [{"id": n, "name": f"user{n}", "tags": ["a", "b"]} for n in range(ROWS)]))
    (folder / "build.ninja").write_text("rule cc\n  command = cc $flags $in\n" + "".join(
        f"build o/{n}.o: cc s/{n}.c\n  flags = -O2 -Wall -Iinclude/{n % 9}\n" for n in range(ROWS)))
    lua = f"r = {{}} for n = 1, {ROWS} do r[n] = {{id = n, name = [[u]] .. n}} end"
    sql = ("create table r as with recursive c(n) as (select 1 union all select n + 1 from c "
           f"limit {ROWS}) select n, hex(zeroblob(99)) from c")
    return {"jq": "jq length rows.json", "Lua": f"./lua '{lua}'", "SQLite": f"./sqlite '{sql}'",
            **({"ninja": f"{ninja.resolve()} -t rules"} if ninja else {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ninja", type=Path)
    ninja = parser.parse_args().ninja
    with tempfile.TemporaryDirectory() as name:
        programs = commands(Path(name), ninja)
        found = run(Path(name), *programs.values())
    firsts = [result["holders"][0].get("function", "+0x") for result in found]
    for program, first, result in zip(programs, firsts, found):
        print(f"{program}: {first}, past {', '.join(result.get('wrappers', [])) or 'no wrapper'}")
    sys.exit(any(map(WRAPPERS.match, firsts)))


if __name__ == "__main__":
    main()
