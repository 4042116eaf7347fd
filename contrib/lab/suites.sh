# shellcheck shell=sh disable=SC2154 # common.sh comes first
# Unpacks packages of any Debian suite in the cache. apt runs with a state of its own, so the
# system's sources, lists and packages stay as they are, and no maintainer script runs.

# Prints $DEBIAN_MIRROR, or else the Debian mirror that this machine uses.
debian_mirror() {
    if [ -n "${DEBIAN_MIRROR:-}" ]; then
        echo "$DEBIAN_MIRROR"
        return
    fi
    apt_update "the lab's servers" >&2
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m 1 . ||
        die "this machine has no Debian mirror: set DEBIAN_MIRROR to the URL of one"
}

# Usage: suite_apt SUITE ARGUMENT...; apt-get, on a system that has that suite and no package.
suite_apt() {
    state=$scratch/apt-$1
    if [ ! -d "$state" ]; then
        keyring=/usr/share/keyrings/debian-archive-keyring.gpg
        [ -e $keyring ] || debian debian-archive-keyring
        mirror=$(debian_mirror)
        mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
        : >"$state/status"
        echo "deb [signed-by=$keyring] $mirror $1 main" >"$state/sources.list"
        suite_apt "$1" update --error-on=any || die "could not read Debian $1 from $mirror"
    fi
    shift
    apt-get -qq -o Dir::State="$state" -o Dir::State::status="$state/status" \
        -o Dir::Cache="$state" -o Dir::Etc::SourceList="$state/sources.list" \
        -o Dir::Etc::SourceParts="$state/empty" -o Dir::Etc::PreferencesParts="$state/empty" \
        -o Acquire::Languages=none -o Acquire::Retries=3 -o Acquire::GzipIndexes=false \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

# Usage: suite_unpack SUITE DIRECTORY PACKAGE...; unpacks them and all that they depend on.
suite_unpack() {
    suite=$1 tree=$2
    shift 2
    suite_apt "$suite" install --yes --download-only --no-install-recommends "$@" >/dev/null ||
        die "could not download $* of Debian $suite"
    for directory in bin sbin lib lib64; do
        mkdir -p "$tree/usr/$directory"
        ln -sfn "usr/$directory" "$tree/$directory"
    done
    for archive in "$scratch/apt-$suite"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$archive" | tar -x -C "$tree" --keep-directory-symlink \
            --exclude=./usr/share/doc --exclude=./usr/share/man --exclude=./usr/share/locale
        rm "$archive"
    done
}

# Usage: suite_programs SUITE NAME 'PROGRAM...' PACKAGE...
#
# Provides $cache/NAME/bin/PROGRAM. Each is pointed at its own suite's loader and libraries, so it
# needs no wrapper and no variable, either of which `explain` would see.
suite_programs() {
    prefix=$cache/$2
    [ ! -e "$prefix/installed" ] || return 0
    have patchelf || debian_unpack patchelf patchelf
    suite=$1 programs=$3
    shift 3
    announce "$* of Debian $suite in $prefix"
    rm -rf "$prefix"
    suite_unpack "$suite" "$prefix/root" "$@"
    libraries=$prefix/root/usr/lib/$(uname -m)-linux-gnu
    mkdir "$prefix/bin"
    for program in $programs; do
        file=$(find "$prefix/root/usr/bin" "$prefix/root/usr/sbin" -name "$program")
        loader=$(patchelf --print-interpreter "$file")
        cp "$file" "$prefix/bin/"
        patchelf --force-rpath --set-rpath "$libraries" \
            --set-interpreter "$libraries/${loader##*/}" "$prefix/bin/$program"
    done
    touch "$prefix/installed"
}
