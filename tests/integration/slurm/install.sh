#!/bin/bash
# Slurm 22.05 is Debian 12's. Slurm 24.11 is Debian 13's, in a tree of its own whose programs run from outside it.
set -euo pipefail
"$(dirname "$0")/../apt.sh" slurmctld slurmd slurm-client munge slurm-wlm-basic-plugins slurm-wlm-plugins \
  debootstrap patchelf
tree=$TOOLS/slurm-24.11
exec 9>"$tree.lock" && flock 9
[ -e "$tree/installed" ] && exit
rm -rf "$tree"
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | sort -u | head -1)
unshare --mount debootstrap --variant=minbase trixie "$tree" "$mirror" >/dev/null
printf '#!/bin/sh\nexit 101\n' >"$tree/usr/sbin/policy-rc.d" && chmod +x "$tree/usr/sbin/policy-rc.d"
cp /etc/hosts "$tree/etc/hosts"
DEBIAN_FRONTEND=noninteractive chroot "$tree" sh -c \
  'apt-get -qq update && apt-get -qq install -y --no-install-recommends slurmctld slurmd slurm-client' >/dev/null 2>&1

lib=$(dirname "$tree"/usr/lib/*/slurm-wlm)
mkdir "$tree/programs"
for program in "$tree"/usr/sbin/slurm{ctld,d,stepd} "$tree"/usr/bin/s{attach,alloc,batch,cancel,control,info,queue,run}; do
  copy=$tree/programs/${program##*/}
  chroot "$tree" cat "${program#"$tree"}" >"$copy" && chmod 755 "$copy"
  patchelf --set-interpreter "$(echo "$lib"/ld-linux*)" "$copy"
  patchelf --force-rpath --set-rpath "$lib/slurm-wlm:$lib" "$copy"
done
find "$lib/slurm-wlm" -type f -name '*.so' -exec patchelf --remove-rpath {} +
touch "$tree/installed"
