package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.gateway.host.SocketRow;
import dev.tagma.internal.gateway.host.SocketRow.Ends;
import dev.tagma.internal.gateway.host.SocketTable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SocketTableTest {
  private final SocketTable table = new SocketTable(SocketRow.OF_THIS_PROCESS);

  @TempDir
  Path folder;

  @ParameterizedTest
  @CsvSource({"INET, 127.0.0.1", "INET6, 127.0.0.1", "INET6, ::1"})
  void aSocketHasItsOwnerUntilItIsClosedAndNoOwnerAfterwards(
      StandardProtocolFamily family, String host) throws IOException {
    long own = (Integer) Files.getAttribute(folder, "unix:uid");
    try (ServerSocketChannel server =
        ServerSocketChannel.open().bind(new InetSocketAddress(host, 0))) {
      Ends ends;
      try (SocketChannel client = SocketChannel.open(family)) {
        client.connect(server.getLocalAddress());
        ends = new Ends((InetSocketAddress) client.getLocalAddress(), (InetSocketAddress)
            client.getRemoteAddress());
        assertThat(table.owners(Set.of(ends))).containsEntry(ends, Optional.of(own));
        client.shutdownOutput();
        assertThat(table.owners(Set.of(ends))).containsEntry(ends, Optional.of(own));
      }
      assertThat(table.owners(Set.of(ends))).containsEntry(ends, Optional.empty());
    }
  }

  @Test
  void aTableInAnotherFormatIsAnError() throws IOException {
    Files.writeString(folder.resolve("tcp"), "columns\n0: 1 2 3\n");
    InetSocketAddress any = new InetSocketAddress(1);
    assertThatThrownBy(() -> new SocketTable(folder).owners(Set.of(new Ends(any, any))))
        .isInstanceOf(IOException.class)
        .hasMessageContaining("not in Linux's format");
  }
}
