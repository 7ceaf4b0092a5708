package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Whom the gateways admit, as stock clients find it under several users. The gateways answer these
 * calls by themselves, so only the file system has replicas.
 */
class GatewayAccessAcceptance {
  private static final String PASSWORD = "0123456789abcdef";
  private static final String ROOT = "";
  private static final String NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups ";
  private static final String OTHER = "setpriv --reuid 4321 --regid 4321 --clear-groups ";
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
    shell.require("setpriv", "util-linux");
    shell.require("redis-cli", "redis-tools");
    shell.require("nbdinfo", "libnbd-bin");
    shell.require("qemu-img", "qemu-utils");
    shell.require("nfs-ls", "libnfs-utils");
    shell.require("openssl", "openssl");
    shell.require("ip", "iproute2");
    shell.init("kv");
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    shell
        .tagma("blocks", "init", "b", "--size", "1M", "--base-port", "" + Shell.freePorts())
        .ok();
    // The folders of certificates have the names that QEMU and libnbd look for.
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
  void redisServesItsOwnUserAndRootAndThoseNamed() throws IOException {
    try (GatewayProcess gateway = start("Redis", REDIS)) {
      assertThat(ping(ROOT, gateway, "")).isEqualTo("PONG");
      assertThat(ping(NOBODY, gateway, "")).contains("DENIED", "does not admit user 65534");
    }
    sh("cp -r kv/client theirs && chown -R 4321 theirs && cp -rL "
            + Shell.TAGMA.getParent().getParent() + " tagma")
        .ok();
    Process process = shell
        .builder(
            "sh",
            "-c",
            "exec " + OTHER
                + "tagma/bin/tagma gateway redis -c theirs --port 0 --allow-user nobody,4322 "
                + Tether.OPTION)
        .start();
    try (GatewayProcess gateway = GatewayProcess.listening(process, "Redis")) {
      assertThat(List.of(OTHER, ROOT, NOBODY, OTHER.replace("4321", "4322")))
          .allMatch(user -> ping(user, gateway, "").equals("PONG"));
      assertThat(ping(OTHER.replace("4321", "4323"), gateway, "")).contains("DENIED");
    }
  }

  /** There every user who has no id in the namespace looks like the gateway's own, 65534. */
  @Test
  void aGatewayInAUserNamespaceDoesNotTakeStrangersForItsOwnUser() throws IOException {
    Prerequisite.assume(sh("unshare -U true").status() == 0, "this test needs user namespaces");
    Process process = shell
        .builder(
            "sh",
            "-c",
            "exec unshare --map-user=65534 " + Shell.TAGMA + " " + REDIS + " --port 0 "
                + Tether.OPTION)
        .start();
    try (GatewayProcess gateway = GatewayProcess.listening(process, "Redis")) {
      assertThat(ping(OTHER, gateway, "")).contains("DENIED", "user namespace");
    }
  }

  @Test
  void aPasswordAdmitsAnyUserAndOneUsersGuessesShutNoOtherOut() throws IOException {
    try (GatewayProcess gateway =
        start("Redis", REDIS + " --password-file password --allow-user 4322")) {
      assertThat(ping(ROOT, gateway, "")).contains("NOAUTH");
      assertThat(ping(OTHER.replace("4321", "4322"), gateway, "")).isEqualTo("PONG");
      assertThat(
              sh(OTHER + "redis-cli -p " + gateway.port() + " -r 15 auth wrong").out())
          .contains("WRONGPASS", "too many wrong passwords");
      assertThat(ping(NOBODY, gateway, "-3 --no-auth-warning -a " + PASSWORD)).isEqualTo("PONG");
    }
  }

  @Test
  void redisHasTlsWithAPassword() throws IOException {
    try (GatewayProcess gateway =
        start("Redis", REDIS + tls("rsa") + " --password-file password")) {
      String login = "--no-auth-warning -a " + PASSWORD;
      String tls = "--tls --cacert rsa/ca-cert.pem ";
      assertThat(ping(NOBODY, gateway, tls + login)).isEqualTo("PONG");
      assertThat(ping(NOBODY, gateway, tls)).contains("NOAUTH");
      assertThat(ping(NOBODY, gateway, login)).doesNotContain("PONG");
      assertThat(sh("head -c 1900000 /dev/zero | redis-cli -p " + gateway.port() + " " + tls + login
                  + " -x echo")
              .ok())
          .hasSize(1_900_001);
    }
  }

  @Test
  void tlsAloneAdmitsNobodyElse() throws IOException {
    try (GatewayProcess redis = start("Redis", REDIS + tls("ec"));
        GatewayProcess nbd = start("NBD", NBD + tls("ec"))) {
      assertThat(ping(ROOT, redis, "--tls --cacert ec/ca-cert.pem")).isEqualTo("PONG");
      assertThat(ping(NOBODY, redis, "--tls --cacert ec/ca-cert.pem")).contains("DENIED");
      assertThat(nbdinfo(ROOT, nbd, "none").ok()).isEqualTo("1048576\n");
      assertThat(nbdinfo(NOBODY, nbd, "ec").status()).isOne();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"ec", "ed"})
  void redisAdmitsByCertificate(String pki) throws IOException {
    try (GatewayProcess gateway =
        start("Redis", REDIS + tls(pki) + " --tls-client-ca " + pki + "/ca-cert.pem")) {
      String tls = "--tls --cacert " + pki + "/ca-cert.pem";
      String own = " --cert PKI/client-cert.pem --key PKI/client-key.pem";
      assertThat(ping(NOBODY, gateway, tls + own.replace("PKI", pki))).isEqualTo("PONG");
      assertThat(ping(NOBODY, gateway, tls + own.replace("PKI", "rsa"))).doesNotContain("PONG");
      assertThat(ping(ROOT, gateway, tls)).doesNotContain("PONG");
    }
  }

  @Test
  void nbdServesNoOtherUser() throws IOException {
    try (GatewayProcess gateway = start("NBD", NBD)) {
      String uri = " nbd://127.0.0.1:" + gateway.port();
      assertThat(sh("nbdinfo --size" + uri).ok()).isEqualTo("1048576\n");
      assertThat(sh(NOBODY + "nbdinfo --list" + uri).out()).doesNotContain("disk");
      sh(NOBODY + "qemu-img info -f raw" + uri).failed(1, "does not admit user 65534");
    }
  }

  @Test
  void nbdAdmitsByCertificateAndCarriesDataOverTls() throws IOException {
    shell.tagma("blocks", "up", "b").ok();
    try (GatewayProcess gateway =
        start("NBD", NBD + tls("ec") + " --tls-client-ca ec/ca-cert.pem")) {
      assertThat(nbdinfo(ROOT, gateway, "none").status()).isOne();
      assertThat(nbdinfo(NOBODY, gateway, "foreign").status()).isOne();
      sh("qemu-img info -f raw nbd://127.0.0.1:" + gateway.port()).failed(1, "needs TLS");
      sh("head -c 1M /dev/urandom >image").ok();
      sh(NOBODY
              + "qemu-img convert -n -f raw image --object tls-creds-x509,id=tls,endpoint=client,dir=ec --target-image-opts driver=nbd,host=127.0.0.1,tls-creds=tls,port="
              + gateway.port())
          .ok();
      sh(NOBODY + "nbdcopy " + nbdsUri(gateway, "ec") + " - | cmp - image").ok();

      // Plain bytes behind NBD_OPT_STARTTLS must not count as sent within TLS.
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
  void nfsServesOnlyRootAndThoseNamedWhateverUserACallStates() throws IOException {
    try (GatewayProcess gateway =
        start("NFS", NFS + " --allow-user 4321 --allow-address 0.0.0.0/0")) {
      nfsLs(ROOT, gateway).ok();
      nfsLs(OTHER, gateway).ok();
      assertThat(nfsLs(NOBODY, gateway).err()).contains("Failed to mount");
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
            "" + Shell.freePorts())
        .ok();
    shell.tagma("archive", "up", "a").ok();
    try (GatewayProcess gateway = GatewayProcess.archive(shell, "a/owner")) {
      nfsLs(ROOT, gateway).ok();
      assertThat(nfsLs(NOBODY, gateway).err()).contains("Failed to mount");
    } finally {
      shell.tagma("archive", "down", "a").ok();
    }
  }

  /** Two network namespaces are the hosts. Asking for the exports needs no replica. */
  @Test
  void nfsAdmitsTheListedHostsButNotItsOwnHostsUsersByTheirAddress() throws IOException {
    Prerequisite.assume(
        sh("unshare -n ip link add type veth").status() == 0,
        "this test needs network namespaces and veth");
    Files.writeString(folder.resolve("hosts.sh"), """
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
        """.formatted(NFS, Tether.OPTION, NOBODY));
    shell.require("socat", "socat");
    assertThat(shell
            .run("unshare", "-n", "sh", "-e", "hosts.sh", Shell.TAGMA.toString())
            .ok())
        .isEqualTo(" 00\n 01\n 00\n 01\n");
  }

  /** A network namespace keeps the port from other hosts, should a gateway open it after all. */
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
  void unsafeOrWrongSettingsAreRefused(String arguments, String words) {
    sh("unshare -n " + Shell.TAGMA + " " + arguments + " --port 0 " + Tether.OPTION + " </dev/null")
        .failed(2, words);
  }

  private static GatewayProcess start(String kind, String arguments) throws IOException {
    return GatewayProcess.with(shell, kind, arguments.split(" ", -1));
  }

  private static String tls(String pki) {
    return " --tls-cert " + pki + "/server-cert.pem --tls-key " + pki + "/server-key.pem";
  }

  private static String ping(String user, GatewayProcess gateway, String options) {
    return sh(user + "redis-cli -p " + gateway.port() + " " + options + " ping 2>&1")
        .out()
        .strip();
  }

  private static Shell.Ran nbdinfo(String user, GatewayProcess gateway, String pki) {
    return sh(user + "nbdinfo --size " + nbdsUri(gateway, pki));
  }

  private static String nbdsUri(GatewayProcess gateway, String pki) {
    return "'nbds://127.0.0.1:" + gateway.port() + "?tls-certificates=" + pki + "'";
  }

  private static Shell.Ran nfsLs(String user, GatewayProcess gateway) {
    return sh(user
        + "nfs-ls 'nfs://127.0.0.1/?uid=0&gid=0&nfsport=%1$s&mountport=%1$s'"
            .formatted(gateway.port()));
  }

  private static Shell.Ran sh(String script) {
    return shell.run("sh", "-ec", script);
  }
}
