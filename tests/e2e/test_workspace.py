"""Nothing that is done to a workspace reaches a wheel, unless it is made a patch of the recipe."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

from tests.e2e.project import C_API, editions
from tests.support.miniature import dependency

ONNX = "build/Release/_deps/onnx-src/edition.cc"


def by_hand(built, script):
    subprocess.run(["bash", "-ec", script], cwd=Path(built.builds[0]["log"]).with_name("root"), check=True)


def test_a_locked_build_heals_its_workspace(project):
    project.run("lock", project.write_recipe(), "--runner", "native")
    first = project.build("--locked")

    project.shell("cmake -DCMAKE_CXX_FLAGS=-ffast-math build/Release")
    by_hand(first, f"sed -i s/=stock/=edited/ src/{C_API}")
    edited = project.build("--locked", "-o", "edited")

    assert edited.wheel.read_bytes() == first.wheel.read_bytes()
    assert "sgemm.cc" not in edited.compiled


def test_configuring_again_changes_no_command_where_threads_need_a_library(project):
    project.miniature.tree["cmake/traps.cmake"] = """
        set(CMAKE_HAVE_LIBC_PTHREAD "" CACHE INTERNAL "as before glibc 2.34")
        find_package(Threads REQUIRED)
        target_link_libraries(onnxruntime_mlas PUBLIC Threads::Threads)
        set(THREADS_PREFER_PTHREAD_FLAG ON)
        find_package(Threads REQUIRED)"""
    assert "sgemm.cc" in project.build().compiled

    again = project.shell("bash tools/compile.sh </dev/null")

    assert "Configuring done" in again
    assert "Building CXX" not in again


def test_edits_in_the_shell_become_patches_and_are_never_lost(project, on_each_runner):
    project.write("edition.h", '#define COMPILER_EDITION "named"\n')
    project.write("mine.h", '#include "edition.h"\n')
    project.recipe["build"]["cmake"] = {"CMAKE_CXX_FLAGS": "-include mine.h"}

    seen = project.shell(
        f"sed -i s/=stock/=mine/ deps/onnx/edition.cc src/{C_API}\n"
        "bash tools/compile.sh </dev/null >&2\n"
        "grep -ao 'onnx=[a-z]*' build/Release/onnxruntime_pybind11_state.so"
    )
    assert seen.split() == ["onnx=mine"]
    project.shell("echo new > src/added.txt")
    exported = project.run("patch", project.write_recipe(), "--runner", project.runner, "-o", "p", "--json")

    patches = {each["name"]: each for each in json.loads(exported)["patches"]}
    assert patches["onnxruntime"]["files"] == ["added.txt", C_API]
    assert patches["onnx"]["recipe_lines"] == '[deps.onnx]\npatches = ["p/onnx.patch"]\n'
    assert all(each["applies"] for each in patches.values())

    project.recipe["deps"]["onnx"] = {"patches": ["p/onnx.patch"]}
    built = project.build()

    marks = editions(built.wheel)
    assert (marks["onnx"], marks["ort"], marks["compiler"]) == ("mine", "stock", "named")
    saved = Path(re.search(r"They are saved in (.*)\.$", built.stderr, re.MULTILINE)[1])
    assert (saved / "onnxruntime.patch").read_bytes() == (project.folder / "p/onnxruntime.patch").read_bytes()


def _keeping_its_time(file, old, new):
    return f"cp -p {file} kept; sed s/{old}/{new}/ kept > {file}; touch -r kept {file}"


DAMAGE = [
    _keeping_its_time(f"src/{C_API}", "ort=", "orx="),
    _keeping_its_time(ONNX, "onnx=", "onny="),
    _keeping_its_time("build/Release/_deps/eigen-src/Eigen/Core", "stock", "stuck"),
    _keeping_its_time("build/Release/onnxruntime_config.h", "1.22.1", "1.22.9"),
    _keeping_its_time("$(find build -name edition.cc.o)", "onnx=", "onny="),
    _keeping_its_time("$(find build -name libonnx.a)", "onnx=", "onny="),
    "sed -i s/-O3/-O0/ build/Release/build.ninja build/Release/CMakeCache.txt",
    "echo 'set(CMAKE_CXX_FLAGS -O0)' | tee -a tools/hooks.cmake build/Release/CMakeFiles/*/*Compiler.cmake",
    "echo 'int added() { return 1; }' > src/onnxruntime/core/session/added.cc",
    "printf '#!/bin/sh\\nexit 1\\n' > bin/as; chmod +x bin/as",
    "find build -name '*.o' -exec truncate -s 9 {} +",
    "truncate -s 40 build/Release/unity/.ninja_deps build/Release/unity/.ninja_log",
    "truncate -s 9 deps/eigen.zip",
    *(f"rm -rf {path}" for path in ("src", "deps", "tools", "originals", "build/Release/_deps/onnx-src")),
    *(rf"printf '\377\0' > {path}" for path in ("build.stamp", "sources.stamp", "seal.json", "progress")),
]
IN_THE_SHELL = [
    "cmake -DCMAKE_CXX_FLAGS=-ffast-math build/Release; cmake --build build/Release",
    "sed -i s/onnx=/onny=/ deps/onnx/edition.cc; bash tools/compile.sh",
    f"sed -i s/ort=/orx=/ src/{C_API}; bash tools/compile.sh; sed -i s/orx=/ort=/ src/{C_API}",
]


def test_one_name_stands_for_one_wheel_whatever_is_edited(project):
    """The inputs take few values, so that names come again. What each wheel must hold is known as well."""
    chance = random.Random(int(os.environ.get("ORTBUILD_TEST_SEED", "1")))
    inputs = {"ort": "one", "onnx": "one", "compiler": "one", "ml_ops": "on"}
    delivered, history = {}, []

    def build():
        ort, onnx = (f"={inputs[name]}" for name in ("ort", "onnx"))
        project.write("ort.patch", project.miniature.tree.patch(C_API, "=stock", ort))
        project.write("onnx.patch", dependency("onnx").patch("edition.cc", "=stock", onnx))
        project.write("mine.cmake", f'add_compile_definitions(COMPILER_EDITION="{inputs["compiler"]}")\n')
        cmake = {
            "CMAKE_PROJECT_INCLUDE": "mine.cmake",
            "onnxruntime_DISABLE_ML_OPS": inputs["ml_ops"] == "off",
        }
        project.recipe["build"] = {"patches": ["ort.patch"], "cmake": cmake}
        project.recipe["deps"] = {"onnx": {"patches": ["onnx.patch"]}}
        history.append(dict(inputs))
        built = project.build("-o", f"out-{len(history)}")
        assert editions(built.wheel).items() >= (inputs | {"eigen": "stock"}).items(), history
        content = built.wheel.read_bytes()
        assert delivered.setdefault(built.wheel.name, content) == content, history
        return built

    built, rounds = build(), int(os.environ.get("ORTBUILD_TEST_EDITS", "2"))
    for number in range(rounds):
        if chance.random() < 0.25:
            history.append(chance.choice(IN_THE_SHELL))
            project.shell(f"({history[-1]}) </dev/null")
        for script in sorted(chance.sample(DAMAGE, chance.randint(1, 3)), key=DAMAGE.index):
            history.append(script)
            by_hand(built, script)
        if number % 2:
            name = chance.choice(sorted(inputs))
            inputs[name] = {"one": "two", "two": "one", "on": "off", "off": "on"}[inputs[name]]
        built = build()
    assert len(delivered) <= rounds // 2 + 1, "the same inputs got another name"
