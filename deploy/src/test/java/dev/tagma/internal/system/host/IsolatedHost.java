package dev.tagma.internal.system.host;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Assumptions;

/**
 * A machine for a test, on which root may install Tagma as the manual says. It has its own mount
 * and process namespaces, in which {@code /etc}, {@code /opt}, {@code /dev}, {@code /run} and
 * {@code /var/lib} are private. So nothing that is done on it reaches the real machine's users,
 * units or TPM, and closing it ends all its processes.
 */
final class IsolatedHost implements AutoCloseable {
  /** The first process of the host. It ends when its standard input is closed. */
  private static final String BOOT = """
      mount -t tmpfs -o mode=755 tmpfs /run
      mkdir /run/jdk /run/distribution /run/bin
      mount --bind "$JAVA_HOME" /run/jdk
      mount --bind "$1" /run/distribution
      for folder in etc opt dev; do
        layer=/run/layers/$folder
        mkdir -p $layer/upper $layer/work
        mount -t overlay -o lowerdir=/$folder,upperdir=$layer/upper,workdir=$layer/work overlay /$folder
      done
      mount -t tmpfs -o mode=755 tmpfs /var/lib
      rm -f /opt/tagma /dev/tpm0 /dev/tpmrm0 2>/dev/null || true
      mkdir -p /opt/tagma /etc/systemd/system
      mount --bind /run/distribution /opt/tagma
      printf %s "$2" >/run/bin/systemctl
      chmod +x /run/bin/systemctl
      echo booted
      read -r unused
      """;

  /**
   * Stands in for systemd. It starts a unit with the command, the user and the folders that the
   * installed unit files name, but without their sandbox.
   */
  private static final String SYSTEMCTL = """
      #!/bin/sh -eu
      [ "$1" != daemon-reload ] || exit 0
      [ "$2" = --now ]
      unit=${3%.service}
      template=/etc/systemd/system/${unit%@*}
      files=$template@.service
      [ ! -d "${template%-*}-.service.d" ] || files="$files ${template%-*}-.service.d/*"
      setting() {
        cat $files | sed -n "s/^$1=//p" | sed "s/%i/${unit#*@}/g; s|/usr/bin/java|/run/jdk/bin/java|"
      }
      user=$(setting User)
      runtime=$(setting RuntimeDirectory)
      case $1 in
        enable)
          [ ! -e "/run/$unit.pid" ] || exit 0
          [ -z "$runtime" ] || install -d -m "$(setting RuntimeDirectoryMode)" -o "$user" -g "$user" "/run/$runtime"
          cd /
          umask "$(setting UMask | grep . || echo 077)"
          setpriv --reuid "$user" --regid "$user" --init-groups $(setting ExecStart) </dev/null >>"/run/$unit.log" 2>&1 &
          echo $! >"/run/$unit.pid"
          ;;
        disable)
          [ ! -e "/run/$unit.pid" ] || kill "$(cat "/run/$unit.pid")"
          rm -rf "/run/$unit.pid" ${runtime:+"/run/$runtime"}
          ;;
        *) exit 1 ;;
      esac
      """;

  private static final String ENVIRONMENT =
      "export JAVA_HOME=/run/jdk PATH=/run/bin:/opt/tagma/bin:/usr/sbin:/usr/bin:/sbin:/bin\n";

  private final Shell shell;
  private final Path home;
  private final Process namespaces;
  private final long firstProcess;
  private final StringBuilder variables = new StringBuilder();

  /**
   * Boots a host.
   *
   * @param home the folder in which the host's commands run
   * @param network the host's network namespace, or empty for one without a network
   */
  IsolatedHost(Shell shell, Path home, Optional<String> network) throws IOException {
    this.shell = shell;
    this.home = Files.createDirectories(home);
    shell.requireTool("nsenter", "util-linux");
    shell.requireTool("systemd-sysusers", "systemd");
    Assumptions.assumeTrue(
        shell
                .run("unshare", "--mount", "--pid", "--net", "--fork", "--mount-proc", "true")
                .status()
            == 0,
        "this test must be allowed to make namespaces, as root is");
    List<String> command = new ArrayList<>(network
        .map(name -> List.of("ip", "netns", "exec", name, "unshare"))
        .orElse(List.of("unshare", "--net")));
    command.addAll(List.of(
        "--mount",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-ec",
        BOOT,
        "boot",
        Shell.TAGMA.resolveSibling("..").normalize().toString(),
        SYSTEMCTL));
    namespaces = shell
        .processBuilder(command.toArray(String[]::new))
        .redirectErrorStream(true)
        .start();
    assertThat(namespaces.inputReader(UTF_8).readLine()).isEqualTo("booted");
    firstProcess = namespaces.children().findFirst().orElseThrow().pid();
  }

  /** Installs the systemd units and their users, with the manual's commands. */
  void installUnits() throws IOException {
    run(new ManualSection("start/install.md", "Installing the units").last()).ok();
  }

  /** Sets shell variables for all later commands, as in {@code I=0 NAME=alice}. */
  void set(String assignments) {
    variables.append(assignments).append('\n');
  }

  /** Runs shell commands as root, until one fails. */
  Shell.CommandResult run(String commands) {
    return shell.run(
        "nsenter",
        "--target",
        Long.toString(firstProcess),
        "--mount",
        "--pid",
        "--net",
        "sh",
        "-ec",
        "cd \"$0\"\n" + ENVIRONMENT + variables + commands,
        home.toString());
  }

  /** Returns the path of a file in the folder in which the host's commands run. */
  Path file(String name) {
    return home.resolve(name);
  }

  @Override
  public void close() throws IOException {
    namespaces.getOutputStream().close();
    namespaces.onExit().join();
  }
}
