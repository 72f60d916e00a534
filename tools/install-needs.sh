#!/bin/bash
# Installs what is missing of R, a C compiler and the given programs and R packages. Rust is only checked.
#
#   bash tools/install-needs.sh [pandoc] [qpdf] [R-PACKAGE ...]
set -euo pipefail

has_program() { command -v "$1" > /dev/null; }
has_r_package() { has_program Rscript && Rscript -e "quit(status = !nzchar(system.file(package = '$1')))"; }
has_r_headers() { has_program Rscript && Rscript -e "quit(status = !file.exists(file.path(R.home('include'), 'R.h')))"; }

# The Debian packages that would supply what is missing.
missing_packages() {
  has_r_headers && has_program cc || echo r-base-core r-base-dev
  for need in "$@"; do
    case $need in
      pandoc | qpdf) has_program "$need" || echo "$need" ;;
      *) has_r_package "$need" || echo "r-cran-$need" | tr '[:upper:]' '[:lower:]' ;;
    esac
  done
}

refuse() {
  echo "$1" >&2
  echo "alchemy needs R 4.2 or later with its headers, and a C compiler.${2:+ This command also needs: $2.}" >&2
  echo "Install them (R packages with install.packages()), then run the command again." >&2
  exit 1
}

sh "$(dirname "$0")/../configure"

packages=$(missing_packages "$@" | xargs)
[ -n "$packages" ] || exit 0
has_program apt-get || refuse "These are missing (by Debian's names), and there is no apt-get: $packages." "$*"
sudo=
if [ "$(id -u)" -ne 0 ]; then
  has_program sudo || refuse "These are missing, and installing them takes root or sudo: $packages." "$*"
  sudo=sudo
fi

echo "Installing $packages"
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages

packages=$(missing_packages "$@" | xargs)
[ -z "$packages" ] || refuse "The R on the PATH does not see what apt installed: $packages." "$*"
