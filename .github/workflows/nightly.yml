# SPDX-License-Identifier: GPL-2.0-only
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  judge:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 240
    env:
      KERNEL_URL: ${{ vars.KERNEL_URL || 'https://git.kernel.org/pub/scm/linux/kernel/git/torvalds/linux.git' }}
      KERNEL_REF: ${{ vars.KERNEL_REF || 'master' }}
      PERFPROOF_CACHE: /var/cache/perfproof
      CCACHE_DIR: /var/cache/ccache
      CCACHE_MAXSIZE: 1G
      CC: ccache gcc
    steps:
      - name: Install what make needs to install the rest
        id: host
        run: |
          apt-get update -qq
          apt-get install -y -q --no-install-recommends ca-certificates ccache git make python3 zstd
          echo "week=$(date +%G-%V)" >> "$GITHUB_OUTPUT"

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # A key's content is never replaced, so the week lets in what a new compiler has built.
      - name: Restore the tools
        id: tools
        uses: actions/cache/restore@v5
        with:
          path: &tools |
            /var/cache/perfproof/store/binutils-*
            /var/cache/perfproof/store/busybox-*
            /var/cache/perfproof/store/dropbear-*
            /var/cache/perfproof/store/qemu-*
            /var/cache/perfproof/store/tarball-*
          key: tools-${{ steps.host.outputs.week }}-${{ hashFiles('sources.yaml', 'patches/qemu/**', 'targets/**', 'images/system/**', 'harness/build/*.py') }}

      - name: Restore the kernel's objects and the baseline
        id: kernel
        uses: actions/cache/restore@v5
        with:
          path: &kernel |
            /var/cache/ccache
            /var/cache/baseline
            /var/cache/perfproof/corpus
          key: kernel-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: kernel-

      - name: Fetch the kernel
        run: git clone --quiet --depth 1 --branch "$KERNEL_REF" -- "$KERNEL_URL" /var/tmp/linux

      - name: Judge it
        run: |
          if [ -f /var/cache/baseline/arm64/results.json ] && [ -f /var/cache/baseline/x86-cet/results.json ]; then
            export BASELINE=/var/cache/baseline
          fi
          make nightly KERNEL=/var/tmp/linux FAIL_ON=new OUT=results/nightly

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: nightly
          path: results/nightly
          if-no-files-found: error

      - name: Make each target whose checks ran the next baseline
        if: ${{ !cancelled() }}
        run: |
          for target in arm64 x86-cet; do
            if grep -qs '"status": "pass"' "results/nightly/$target/results.json"; then
              install -D -m 644 -t "/var/cache/baseline/$target" "results/nightly/$target/results.json"
            fi
          done

      # Saved after a red night too, which the plain cache action would not do.
      - name: Save the tools
        if: ${{ !cancelled() && steps.tools.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with:
          path: *tools
          key: ${{ steps.tools.outputs.cache-primary-key }}

      - name: Save the kernel's objects and the baseline
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: *kernel
          key: ${{ steps.kernel.outputs.cache-primary-key }}
