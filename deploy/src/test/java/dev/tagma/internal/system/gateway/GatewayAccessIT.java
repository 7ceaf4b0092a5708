package dev.tagma.internal.system.gateway;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests which users and hosts the gateways admit, by running unmodified clients as several users.
 * It needs root. A gateway answers most of these calls by itself, so only the file system's
 * replicas run throughout.
 */
@Tag("long")
class GatewayAccessIT {
  private static final String PASSWORD = "0123456789abcdef";
  /**
   * The prefix of a shell command that runs as root. It is empty, because the test itself is root.
   */
  private static final String AS_ROOT = "";

  private static final String AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
  private static final String AS_USER_4321 = "setpriv --reuid 4321 --regid 4321 --clear-groups ";
  private static final String REDIS = "gateway redis -c kv/client";
  private static final String NBD = "blocks nbd -c b/client";
  private static final String NFS = "gateway nfs -c c/client";

  @TempDir
  static Path folder;

  private static Shell shell;

  @BeforeAll
  static void start() throws IOException {
    shell = new Shell(folder);
    Prerequisite.assume(
        Files.getAttribute(folder, "unix:uid").equals(0),
        "this test must run as root, to act as other users");
    shell.requireTool("setpriv", "util-linux");
    shell.requireTool("redis-cli", "redis-tools");
    shell.requireTool("nbdinfo", "libnbd-bin");
    shell.requireTool("qemu-img", "qemu-utils");
    shell.requireTool("nfs-ls", "libnfs-utils");
    shell.requireTool("openssl", "openssl");
    shell.requireTool("ip", "iproute2");
    shell.init("kv");
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    shell
        .tagma("blocks", "init", "b", "--size", "1M", "--base-port", "" + Shell.freeBasePort())
        .ok();
    // Makes a folder with a CA, a server certificate and a client certificate for each key type.
    // The files have the names that QEMU and libnbd look for. The folder "none" has no client
    // certificate, and "foreign" has one from another CA.
    sh("""
        chmod 755 .
        pki() {
          mkdir $1 && cd $1
          new="openssl req -x509 -days 1 -nodes -newkey $2"
          $new -subj /CN=$1 -keyout ca-key.pem -out ca-cert.pem -addext keyUsage=keyCertSign
          for end in server client; do
            $new -subj /CN=$end -keyout $end-key.pem -out $end-cert.pem -CA ca-cert.pem -CAkey ca-key.pem \\
              -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1 -addext extendedKeyUsage=${end}Auth
          done
          chmod 644 client-key.pem && cd ..
        }
        pki ec 'ec -pkeyopt ec_paramgen_curve:P-256'
        pki ed ed25519
        pki rsa rsa:2048
        mkdir none foreign
        cp ec/ca-cert.pem none && cp ec/ca-cert.pem rsa/client-*.pem foreign
        umask 077
        echo %s >password
        """.formatted(PASSWORD)).ok();
  }

  @AfterAll
  static void stop() {
    shell.close();
  }

  @Test
  void redisAdmitsOnlyItsOwnUserRootAndTheAllowedUsers() throws IOException {
    try (GatewayProcess gateway = start("Redis", REDIS)) {
      assertThat(ping(AS_ROOT, gateway, "")).isEqualTo("PONG");
      assertThat(ping(AS_NOBODY, gateway, "")).contains("DENIED", "does not admit user 65534");
    }
    sh("cp -r kv/client theirs && chown -R 4321 theirs && cp -rL "
            + Shell.TAGMA.getParent().getParent() + " tagma")
        .ok();
    Process process = shell
        .processBuilder(
            "sh",
            "-c",
            "exec " + AS_USER_4321
                + "tagma/bin/tagma gateway redis -c theirs --port 0 --allow-user nobody,4322 "
                + ParentProcessWatcher.OPTION)
        .start();
    try (GatewayProcess gateway = GatewayProcess.awaitListening(process, "Redis")) {
      assertThat(List.of(AS_USER_4321, AS_ROOT, AS_NOBODY, AS_USER_4321.replace("4321", "4322")))
          .allMatch(user -> ping(user, gateway, "").equals("PONG"));
      assertThat(ping(AS_USER_4321.replace("4321", "4323"), gateway, "")).contains("DENIED");
    }
  }

  /**
   * Inside a user namespace, every user without a mapping appears as user 65534. The gateway runs
   * as 65534 here, so it could mistake all those users for its own.
   */
  @Test
  void aGatewayInAUserNamespaceDoesNotMistakeUnmappedUsersForItsOwnUser() throws IOException {
    Prerequisite.assume(sh("unshare -U true").status() == 0, "this test needs user namespaces");
    Process process = shell
        .processBuilder(
            "sh",
            "-c",
            "exec unshare --map-user=65534 " + Shell.TAGMA + " " + REDIS + " --port 0 "
                + ParentProcessWatcher.OPTION)
        .start();
    try (GatewayProcess gateway = GatewayProcess.awaitListening(process, "Redis")) {
      assertThat(ping(AS_USER_4321, gateway, "")).contains("DENIED", "user namespace");
    }
  }

  @Test
  void aPasswordAdmitsAnyUserAndOneUsersWrongGuessesLockNoOtherUserOut() throws IOException {
    try (GatewayProcess gateway =
        start("Redis", REDIS + " --password-file password --allow-user 4322")) {
      assertThat(ping(AS_ROOT, gateway, "")).contains("NOAUTH");
      assertThat(ping(AS_USER_4321.replace("4321", "4322"), gateway, "")).isEqualTo("PONG");
      assertThat(sh(AS_USER_4321 + "redis-cli -p " + gateway.port() + " -r 15 auth wrong")
              .out())
          .contains("WRONGPASS", "too many wrong passwords");
      assertThat(ping(AS_NOBODY, gateway, "-3 --no-auth-warning -a " + PASSWORD))
          .isEqualTo("PONG");
    }
  }

  @Test
  void redisCombinesTlsWithAPassword() throws IOException {
    try (GatewayProcess gateway =
        start("Redis", REDIS + serverTlsOptions("rsa") + " --password-file password")) {
      String login = "--no-auth-warning -a " + PASSWORD;
      String tls = "--tls --cacert rsa/ca-cert.pem ";
      assertThat(ping(AS_NOBODY, gateway, tls + login)).isEqualTo("PONG");
      assertThat(ping(AS_NOBODY, gateway, tls)).contains("NOAUTH");
      assertThat(ping(AS_NOBODY, gateway, login)).doesNotContain("PONG");
      assertThat(sh("head -c 1900000 /dev/zero | redis-cli -p " + gateway.port() + " " + tls + login
                  + " -x echo")
              .ok())
          .hasSize(1_900_001);
    }
  }

  @Test
  void tlsWithoutAClientCaAdmitsNoFurtherUsers() throws IOException {
    try (GatewayProcess redis = start("Redis", REDIS + serverTlsOptions("ec"));
        GatewayProcess nbd = start("NBD", NBD + serverTlsOptions("ec"))) {
      assertThat(ping(AS_ROOT, redis, "--tls --cacert ec/ca-cert.pem")).isEqualTo("PONG");
      assertThat(ping(AS_NOBODY, redis, "--tls --cacert ec/ca-cert.pem")).contains("DENIED");
      assertThat(nbdinfo(AS_ROOT, nbd, "none").ok()).isEqualTo("1048576\n");
      assertThat(nbdinfo(AS_NOBODY, nbd, "ec").status()).isOne();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ec", "ed"})
  void redisAdmitsByCertificate(String pki) throws IOException {
    try (GatewayProcess gateway = start(
        "Redis", REDIS + serverTlsOptions(pki) + " --tls-client-ca " + pki + "/ca-cert.pem")) {
      String tls = "--tls --cacert " + pki + "/ca-cert.pem";
      String clientCertificate = " --cert PKI/client-cert.pem --key PKI/client-key.pem";
      assertThat(ping(AS_NOBODY, gateway, tls + clientCertificate.replace("PKI", pki)))
          .isEqualTo("PONG");
      assertThat(ping(AS_NOBODY, gateway, tls + clientCertificate.replace("PKI", "rsa")))
          .doesNotContain("PONG");
      assertThat(ping(AS_ROOT, gateway, tls)).doesNotContain("PONG");
    }
  }

  @Test
  void nbdServesNoOtherUser() throws IOException {
    try (GatewayProcess gateway = start("NBD", NBD)) {
      String uri = " nbd://127.0.0.1:" + gateway.port();
      assertThat(sh("nbdinfo --size" + uri).ok()).isEqualTo("1048576\n");
      assertThat(sh(AS_NOBODY + "nbdinfo --list" + uri).out()).doesNotContain("disk");
      sh(AS_NOBODY + "qemu-img info -f raw" + uri).assertFailed(1, "does not admit user 65534");
    }
  }

  @Test
  void nbdAdmitsByCertificateAndCarriesDataOverTls() throws IOException {
    shell.tagma("blocks", "up", "b").ok();
    try (GatewayProcess gateway =
        start("NBD", NBD + serverTlsOptions("ec") + " --tls-client-ca ec/ca-cert.pem")) {
      assertThat(nbdinfo(AS_ROOT, gateway, "none").status()).isOne();
      assertThat(nbdinfo(AS_NOBODY, gateway, "foreign").status()).isOne();
      sh("qemu-img info -f raw nbd://127.0.0.1:" + gateway.port()).assertFailed(1, "needs TLS");
      sh("head -c 1M /dev/urandom >image").ok();
      sh(AS_NOBODY
              + "qemu-img convert -n -f raw image --object tls-creds-x509,id=tls,endpoint=client,dir=ec --target-image-opts driver=nbd,host=127.0.0.1,tls-creds=tls,port="
              + gateway.port())
          .ok();
      sh(AS_NOBODY + "nbdcopy " + nbdsUri(gateway, "ec") + " - | cmp - image").ok();

      // Sends a second option in plain text right behind NBD_OPT_STARTTLS. The gateway must close
      // the connection, and not treat those bytes as if they had come over TLS.
      byte[] magic = "IHAVEOPT".getBytes(UTF_8);
      try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), gateway.port())) {
        socket.getInputStream().skipNBytes(18);
        socket
            .getOutputStream()
            .write(ByteBuffer.allocate(36)
                .putInt(3)
                .put(magic)
                .putInt(5)
                .putInt(0)
                .put(magic)
                .putInt(3)
                .putInt(0)
                .array());
        assertThat(socket.getInputStream()).isEmpty();
      }
    } finally {
      shell.tagma("blocks", "down", "b").ok();
    }
  }

  @Test
  void nfsAdmitsOnlyRootAndTheAllowedUsersWhateverUidACallClaims() throws IOException {
    try (GatewayProcess gateway =
        start("NFS", NFS + " --allow-user 4321 --allow-address 0.0.0.0/0")) {
      nfsLs(AS_ROOT, gateway).ok();
      nfsLs(AS_USER_4321, gateway).ok();
      assertThat(nfsLs(AS_NOBODY, gateway).err()).contains("Failed to mount");
    }
  }

  @Test
  void theArchiveIsServedToNoOtherUser() throws IOException {
    shell
        .tagma(
            "archive",
            "init",
            "a",
            "--providers",
            "1",
            "--need",
            "1",
            "--base-port",
            "" + Shell.freeBasePort())
        .ok();
    shell.tagma("archive", "up", "a").ok();
    try (GatewayProcess gateway = GatewayProcess.archive(shell, "a/owner")) {
      nfsLs(AS_ROOT, gateway).ok();
      assertThat(nfsLs(AS_NOBODY, gateway).err()).contains("Failed to mount");
    } finally {
      shell.tagma("archive", "down", "a").ok();
    }
  }

  /**
   * Two network namespaces act as the gateway's host and a remote host. The test sends only the
   * NULL call, which the gateway answers without any replica.
   */
  @Test
  void anAllowedAddressRangeAdmitsRemoteHostsButNotOtherUsersOfTheGatewaysHost()
      throws IOException {
    Prerequisite.assume(
        sh("unshare -n ip link add type veth").status() == 0,
        "this test needs network namespaces and veth");
    Files.writeString(
        folder.resolve("hosts.sh"), """
        mkfifo stay ready out
        unshare -n sh -c 'echo >ready; read _' <stay & far=$!
        exec 3>stay; read _ <ready
        ip link set lo up
        ip link add near type veth peer name far netns $far
        ip address add 10.0.0.1/24 dev near && ip link set near up
        there="nsenter -n -t $far"
        $there sh -c 'ip address add 10.0.0.2/24 dev far; ip address add 10.0.0.9/24 dev far; ip link set far up'
        "$1" %s --port 2049 --bind 0.0.0.0 --allow-address 10.0.0.0/30 %s <stay >out 3>&- &
        exec 4<out; read _ <&4
        # Sends the NULL call, and prints whether the reply accepts it (00) or denies it (01).
        call() {
          echo 80000028000000010000000000000002000186a3000000030000000000000000000000000000000000000000 |
            tr a-f A-F | basenc --base16 -d | $2 socat -t 60 - TCP:10.0.0.1:2049,bind=$1 | od -An -tx1 -j15 -N1
        }
        call 10.0.0.2 "$there"; call 10.0.0.9 "$there"; call 10.0.0.1; call 10.0.0.1 "%s"
        exec 3>&-; wait
        """.formatted(NFS, ParentProcessWatcher.OPTION, AS_NOBODY));
    shell.requireTool("socat", "socat");
    assertThat(shell
            .run("unshare", "-n", "sh", "-e", "hosts.sh", Shell.TAGMA.toString())
            .ok())
        .isEqualTo(" 00\n 01\n 00\n 01\n");
  }

  /**
   * Each gateway runs in a new network namespace, so that no other host can reach it if it wrongly
   * accepts the settings and opens its port.
   */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        REDIS + " --bind 0.0.0.0 --allow-user nobody | --password-file or --tls-client-ca",
        NBD
            + " --bind :: --tls-cert ec/server-cert.pem --tls-key ec/server-key.pem | --tls-client-ca",
        NFS + " --bind 0.0.0.0 | --allow-address",
        "archive serve -c a/owner --bind 0.0.0.0 | --allow-address",
        REDIS + " --allow-user no-such-user | no user 'no-such-user'",
        REDIS + " --tls-client-ca ec/ca-cert.pem | both --tls-cert and --tls-key",
        REDIS + " --tls-cert ec/server-cert.pem --tls-key ec/ca-key.pem | is not the key of",
        REDIS + " --tls-cert ec/client-cert.pem --tls-key ec/client-key.pem | open to every user",
        REDIS + " --tls-cert ec/server-cert.pem --tls-key password | no unencrypted PKCS #8 key",
        REDIS + " --tls-cert password --tls-key ec/server-key.pem | no certificate in PEM"
      })
  void unsafeOrWrongSettingsAreRefused(String arguments, String expectedError) {
    sh("unshare -n " + Shell.TAGMA + " " + arguments + " --port 0 " + ParentProcessWatcher.OPTION
            + " </dev/null")
        .assertFailed(2, expectedError);
  }

  private static GatewayProcess start(String kind, String arguments) throws IOException {
    return GatewayProcess.startWithArguments(shell, kind, arguments.split(" ", -1));
  }

  /**
   * Returns the options that give a gateway the server certificate and key in the folder
   * {@code pki}.
   */
  private static String serverTlsOptions(String pki) {
    return " --tls-cert " + pki + "/server-cert.pem --tls-key " + pki + "/server-key.pem";
  }

  private static String ping(String user, GatewayProcess gateway, String options) {
    return sh(user + "redis-cli -p " + gateway.port() + " " + options + " ping 2>&1")
        .out()
        .strip();
  }

  private static Shell.CommandResult nbdinfo(String user, GatewayProcess gateway, String pki) {
    return sh(user + "nbdinfo --size " + nbdsUri(gateway, pki));
  }

  private static String nbdsUri(GatewayProcess gateway, String pki) {
    return "'nbds://127.0.0.1:" + gateway.port() + "?tls-certificates=" + pki + "'";
  }

  private static Shell.CommandResult nfsLs(String user, GatewayProcess gateway) {
    return sh(user
        + "nfs-ls 'nfs://127.0.0.1/?uid=0&gid=0&nfsport=%1$s&mountport=%1$s'"
            .formatted(gateway.port()));
  }

  private static Shell.CommandResult sh(String script) {
    return shell.run("sh", "-ec", script);
  }
}
