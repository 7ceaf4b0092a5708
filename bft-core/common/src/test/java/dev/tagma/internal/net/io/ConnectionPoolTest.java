package dev.tagma.internal.net.io;

import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.embedded.EmbeddedChannel;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ConnectionPoolTest {
  private int limit = 4;

  @Test
  void theOwnerWithTheMostConnectionsLosesItsOldest() {
    ConnectionPool<String> pool = ConnectionPool.closingOldest(() -> limit);

    assertThat(add(pool, "quiet", "flood", "flood", "flood", "flood", "late"))
        .extracting(EmbeddedChannel::isOpen)
        .containsExactly(true, false, false, true, true, true);
  }

  @Test
  void amongEqualOwnersTheOldestConnectionIsClosed() {
    assertThat(add(ConnectionPool.closingOldest(() -> limit), "a", "b", "c", "d", "e"))
        .extracting(EmbeddedChannel::isOpen)
        .containsExactly(false, true, true, true, true);
  }

  @Test
  void anOwnerThatFillsThePoolIsRefusedMoreAndMakesRoomForOthers() {
    List<String> evictedOwners = new ArrayList<>();
    ConnectionPool<String> pool =
        ConnectionPool.closingNewest(() -> limit, owner -> 0, evictedOwners::add);

    assertThat(add(pool, "hog", "hog", "hog", "hog", "hog", "other"))
        .extracting(EmbeddedChannel::isOpen)
        .containsExactly(true, true, true, false, false, true);
    assertThat(evictedOwners).containsExactly("hog", "hog");
  }

  @Test
  void uncountedConnectionsGetInWhereEveryOwnerHasOnlyOne() {
    ConnectionPool<String> pool = ConnectionPool.closingNewest(
        () -> limit, owner -> owner.equals("admin") ? 2 : 0, owner -> {});

    assertThat(add(pool, "a", "b", "c", "d", "admin", "admin", "admin"))
        .extracting(EmbeddedChannel::isOpen)
        .containsExactly(true, true, false, false, true, true, false);
  }

  @Test
  void aClosedOrRemovedConnectionLeavesRoomAndALowerLimitClosesTheSurplus() {
    ConnectionPool<String> pool = ConnectionPool.closingOldest(() -> limit);
    List<EmbeddedChannel> first = add(pool, "a", "a", "a", "a");
    first.get(3).finish();
    pool.remove(first.get(2));
    add(pool, "a", "a");
    assertThat(first).extracting(EmbeddedChannel::isOpen).containsExactly(true, true, true, false);

    limit = 2;
    pool.trim();

    assertThat(first)
        .extracting(EmbeddedChannel::isOpen)
        .containsExactly(false, false, true, false);
  }

  @Test
  void theAddressesOfOneIpv6NetworkAreOneSource() throws IOException {
    assertThat(source("2001:db8::1"))
        .isEqualTo(source("2001:db8::ffff:2"))
        .isNotEqualTo(source("2001:db8:0:1::1"));
    assertThat(source("192.0.2.1")).isNotEqualTo(source("192.0.2.2"));
  }

  private static SourceAddress source(String literal) throws IOException {
    return SourceAddress.of(InetAddress.getAllByName(literal)[0]);
  }

  private static List<EmbeddedChannel> add(ConnectionPool<String> pool, String... owners) {
    List<EmbeddedChannel> channels = new ArrayList<>();
    for (String owner : owners) {
      EmbeddedChannel channel = new EmbeddedChannel();
      channels.add(channel);
      pool.add(channel, owner);
    }
    return channels;
  }
}
