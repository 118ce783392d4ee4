#!/bin/bash
# shellcheck disable=SC2154 # ./bootstrap sources this file, and sets root and oldest_cuda
# Builds the packages that run on other machines. Nothing of this machine goes into them: the
# compilers, glibc and the oldest CUDA are conda-forge's, and the other libraries are Debian 12's.

oldest_glibc=2.28
portable_deps=$root/.deps/portable
declare -A debian_cpus=([x86_64]=amd64 [aarch64]=arm64)
declare -A conda_cpus=([x86_64]=64 [aarch64]=aarch64)
declare -A gcc_versions=([x86_64]=12 [aarch64]=14)
# Debian 12's static libraries call nothing that glibc 2.28 lacks. Those of later releases do.
portable_libraries=(libhdf5-dev libaec-dev zlib1g-dev libcjson-dev libcjson1 libxxhash-dev
    libiberty-dev libdw-dev libelf-dev libclang-14-dev libdeflate-dev libmicrohttpd-dev libcunit1-dev)

# unpack_debian FOLDER CPU PACKAGE...: fetches Debian 12's packages, without what they depend on.
# apt gets a state of its own, so the system's is neither used nor changed.
unpack_debian() {
    local folder=$1 cpu=${debian_cpus[$2]} state=$portable_deps/apt-$2 package
    local apt=(apt-get -qq -o "APT::Architecture=$cpu" -o "APT::Architectures=$cpu"
        -o "Dir::State=$state" -o "Dir::Cache=$state" -o Dir::State::Status=/dev/null
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "APT::Sandbox::User=$(id -un)")
    need_packages debian-archive-keyring
    mkdir -p "$state/lists/partial" "$folder"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "${DEBIAN_MIRROR:-http://deb.debian.org/debian} bookworm main" >"$state/sources.list"
    "${apt[@]}" update --error-on=any || die "apt cannot reach Debian 12; DEBIAN_MIRROR names a mirror"
    (cd "$folder" && "${apt[@]}" download "${@:3}")
    for package in "$folder"/*.deb; do
        dpkg --extract "$package" "$folder"
        rm "$package"
    done
}

# conda-forge's gcc has a specs file, whose only effect is to put its own folder into each RPATH.
create_compiler() {
    conda_create "$@"
    rm -f "$1"/lib/gcc/*/*/specs
}

# need_portable_tools CPU: sets nvcc, portable_build, sysroot and portable_options.
need_portable_tools() {
    local cpu=$1 host tools=$portable_deps/$1 debian=$portable_deps/$1-debian
    [[ ${conda_cpus[$cpu]-} ]] || die "there are packages for x86_64 and aarch64, not for '$cpu'"
    host=$(uname -m)
    need_packages cmake make
    # nvcc takes the gcc that is beside it, and CUDA 12.4 refuses a later one than 13.
    need_folder "$portable_deps/cuda" conda_create "cuda-version=$oldest_cuda" cuda-nvcc-impl \
        cuda-cudart-dev cuda-cupti-dev cuda-nvtx-dev gxx=12 "sysroot_linux-${conda_cpus[$host]}=$oldest_glibc"
    need_folder "$tools" create_compiler "gxx_impl_linux-${conda_cpus[$cpu]}=${gcc_versions[$cpu]}" \
        "sysroot_linux-${conda_cpus[$cpu]}=$oldest_glibc"
    need_folder "$debian" unpack_debian "$cpu" "${portable_libraries[@]}"
    nvcc=$portable_deps/cuda/bin/nvcc
    portable_build=$root/build-$cpu
    sysroot=$tools/$cpu-conda-linux-gnu/sysroot
    portable_options=(
        "CMAKE_C_COMPILER=$tools/bin/$cpu-conda-linux-gnu-gcc"
        "CMAKE_CXX_COMPILER=$tools/bin/$cpu-conda-linux-gnu-g++"
        "CMAKE_C_STANDARD_INCLUDE_DIRECTORIES=$debian/usr/include"
        "CMAKE_FIND_ROOT_PATH=$debian;$portable_deps/cuda"
        CMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}"=ONLY"
        "CMAKE_LIBRARY_PATH=/usr/lib/$cpu-linux-gnu;/usr/lib/$cpu-linux-gnu/hdf5/serial"
        "KT_CLANG_INCLUDE=$debian/usr/lib/llvm-14/include"
        "KT_NOTICES=$debian/usr/share/doc"
        "KT_NVCC=$nvcc"
        KT_TEMPORARY_TOOLKIT=ON
    )
    [[ $cpu != "$host" ]] || return 0
    # The build runs ktrace to write the manual page.
    need_packages qemu-user
    portable_options+=(CMAKE_SYSTEM_NAME=Linux "CMAKE_SYSTEM_PROCESSOR=$cpu"
        "CMAKE_CROSSCOMPILING_EMULATOR=qemu-$cpu;-L;$sysroot")
}

# make_packages CPU FOLDER: the wheel and the archive differ only in their layout, so they share a
# build folder and all that is compiled in it.
make_packages() {
    need_portable_tools "$1"
    say "building in $portable_build"
    need_venv wheel 'scikit-build-core>=1.0,<2' 'pip>=23'
    # Each is always set, because CMake would keep its value from the last build.
    local options=("${portable_options[@]}" KTRACE_TESTS=OFF "KTRACE_WERROR=${WERROR:-OFF}"
        "KT_NVCC_OUTPUTS_FROM=${NVCC_OUTPUTS_FROM-}")
    CMAKE_GENERATOR="Unix Makefiles" CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
        "$root/.deps/wheel/bin/python" -m pip wheel --quiet --no-deps --no-build-isolation \
        --wheel-dir "$2" --config-settings="build-dir=$portable_build" \
        --config-settings="wheel.tags=py3-none-manylinux_${oldest_glibc/./_}_$1" \
        "${options[@]/#/--config-settings=cmake.define.}" "$root"
    build "$portable_build" -U 'SKBUILD*' >/dev/null
    cpack --config "$portable_build/CPackConfig.cmake" -B "$2" >/dev/null
    rm -r "$2/_CPack_Packages"
}

# build_portable_tests: adds the unit tests and the stand-in driver to the last packages' build.
build_portable_tests() {
    cmake -S . -B "$portable_build" -DKTRACE_TESTS=ON -DKT_PYTHON="$python" \
        -DCMAKE_CXX_FLAGS=-static-libstdc++ --log-level=WARNING >/dev/null
    cmake --build "$portable_build" --parallel "$(nproc)" --target unit_tests scenario >/dev/null
}
