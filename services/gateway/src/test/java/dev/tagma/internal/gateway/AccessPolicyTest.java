package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.host.PeerIdentity;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AccessPolicyTest {
  private static final String SECRET = "0123456789abcdef";

  @TempDir
  Path folder;

  @ParameterizedTest
  @CsvSource({
    "10.0.0.7, 10.0.0.7, false, true",
    "10.0.0.7, 10.0.0.6, false, false",
    "192.168.0.0/23, 192.168.1.255, false, true",
    "192.168.0.0/23, 192.168.2.0, false, false",
    "fd00::/64, fd00::1, false, true",
    "fd00::/64, fd00:0:0:1::1, false, false",
    "::/0, 10.0.0.7, false, false",
    "::ffff:10.0.0.7, 10.0.0.7, false, true",
    "0.0.0.0/0, 10.0.0.7, false, true",
    "0.0.0.0/0, 127.0.0.1, true, false",
    "127.0.0.1/0, 127.0.0.1, true, false",
    "10.0.0.0/24, 10.0.0.7, true, false",
    "127.0.0.1, 127.0.0.1, true, true",
    "::1, ::1, true, true"
  })
  void aNetworkAdmitsItsAddressesButThisHostsUsersOnlyIfItIsLoopback(
      String network, String from, boolean isLocal, boolean admitted) throws IOException {
    InetAddress address = InetAddress.getByName(from);
    AccessPolicy access = AccessPolicy.network(new InetSocketAddress(0), IpNetwork.parse(network));
    assertThat(
            access.trusts(isLocal ? PeerIdentity.ofUser(address, 1_000) : PeerIdentity.at(address)))
        .isEqualTo(admitted);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"", "host.example", "10.0.0", "10.0.0.0/33", "10.0.0.0/", "::/129", "10.0.0.0/-1"})
  void aMalformedNetworkIsRefused(String text) {
    assertThatThrownBy(() -> IpNetwork.parse(text)).isInstanceOf(ConfigException.class);
  }

  @ParameterizedTest
  @ValueSource(strings = {"%s", "%s\n", "\ufeff%s\r\n", "\n %s \n\n"})
  void aPasswordFileMayHaveAByteOrderMarkAndSurroundingWhitespace(String form) throws IOException {
    Password password = Password.read(file(form.replace("%s", SECRET), "rw-r-----"));
    assertThat(password.matches(Bytes.utf8(SECRET))).isTrue();
    assertThat(List.of("", SECRET.substring(1), SECRET + "0", SECRET + SECRET))
        .noneMatch(guess -> password.matches(Bytes.utf8(guess)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "\n", "secret", SECRET + "\n" + SECRET})
  void aFileWithoutOneLongPasswordIsRefused(String text) throws IOException {
    Path file = file(text, "rw-------");
    assertThatThrownBy(() -> Password.read(file))
        .hasMessageContaining("one line, a password of 16");
  }

  @Test
  void aPasswordThatEveryUserCanReadIsRefused() throws IOException {
    Path file = file(SECRET, "rw-r--r--");
    assertThatThrownBy(() -> Password.read(file)).hasMessageContaining("chmod o=");
  }

  private Path file(String text, String mode) throws IOException {
    return Files.setPosixFilePermissions(
        Files.writeString(folder.resolve("password"), text), PosixFilePermissions.fromString(mode));
  }
}
