package dev.tagma.internal.archive.provider;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.remote.ProviderConfig;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.process.FreePorts;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Tests a provider on a real port. Above all, even someone who has the owner's key must not be able
 * to harm a stored object.
 */
class RunningProviderTest extends ArchiveTestBase {
  private final byte[] bytes = randomBytes(1, 10_000);
  private final ObjectName name = new ObjectName(ObjectName.Kind.SNAPSHOT, Digest.of(bytes));
  private final long expiry = ArchiveTime.now(Clock.SYSTEM) + 10 * ArchiveTime.DAY;
  private ProviderConfig.Tagma config;
  private RunningProvider server;
  private Provider provider;

  @BeforeEach
  void start() throws IOException {
    Address address = new Address("127.0.0.1", FreePorts.find(1, 24_000));
    config = new ProviderConfig.Tagma(
        address,
        ProviderFolder.create(
            tree, address, 2, new ProviderFolder.Owner(archive.key.ownerId(), 1L << 30)),
        0);
    server = RunningProvider.start(ProviderFolder.read(tree), () -> {});
    provider = config.open(0, archive.key.tls(), Duration.ofMinutes(1));
    provider.write(name, bytes, expiry);
  }

  @AfterEach
  void stop() throws IOException {
    provider.close();
    server.close();
  }

  @Test
  void noCallChangesAnObjectOrShortensItsLife() throws IOException {
    assertThatThrownBy(() -> provider.write(name, new byte[0], expiry))
        .isInstanceOf(Provider.RefusedException.class)
        .hasMessageContaining("do not have the hash");
    assertThat(provider.write(name, bytes, 1).orElseThrow().expiry()).isEqualTo(expiry);
    assertThat(provider.extend(name, 1).expiry()).isEqualTo(expiry);
    assertThatThrownBy(() -> provider.extend(name, Decoder.NUMBER_LIMIT - 1))
        .hasMessageContaining("keeps nothing for more than");
    assertThat(provider.extend(name, expiry + 1).expiry()).isEqualTo(expiry + 1);
    assertIntact();
  }

  @Test
  void noRandomRequestChangesAnObjectOrShortensItsLife() throws Exception {
    OwnerAccount account = new OwnerAccount(
        archive.key.ownerId(),
        List.of(tree.resolve("data/disk-0/owner"), tree.resolve("data/disk-1/owner")),
        1L << 30,
        new StatementSigner(tree, message -> Bytes.of(new byte[64]), Clock.SYSTEM),
        Clock.SYSTEM);
    AtomicInteger answers = new AtomicInteger();
    AtomicInteger rejections = new AtomicInteger();
    Link link = new Link() {
      @Override
      public Principal peer() {
        return new ClientId("owner");
      }

      @Override
      public void send(byte[] message) {
        answers.incrementAndGet();
      }

      @Override
      public void reject(String reason) {
        rejections.incrementAndGet();
      }
    };
    RequestHandler handler = new RequestHandler(Map.of(link.peer(), account), Runnable::run);
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < 3_000; i++) {
      Encoder request = new Encoder()
          .number(i)
          .tag(i % 10 == 0 ? random.nextInt(256) : 1 + random.nextInt(8))
          .value(name);
      for (int field = 1 + random.nextInt(3); field > 0; field--) {
        request.number(random.nextLong(1L << random.nextInt(40)));
      }
      handler.received(link, request.toArray(), MemoryPermit.NONE);
    }
    assertThat(answers.get() + rejections.get()).isEqualTo(3_000);
    assertThat(List.of(answers.get(), rejections.get())).allMatch(count -> count > 50);
    assertIntact();
  }

  @Test
  void theLargestObjectCanBeWrittenAndReadBack() throws IOException {
    byte[] large = randomBytes(2, ObjectName.MAX_OBJECT_BYTES);
    ObjectName shard = new ObjectName(ObjectName.Kind.SHARD, Digest.of(large));
    provider.write(shard, large, expiry);
    assertThat(provider.read(shard).filter(shard::matches)).isPresent();
  }

  @Test
  void anUnauthenticatedPeerAndAProviderWithTheWrongKeyAreBothRejected() throws IOException {
    ProviderConfig otherKeyConfig = new ProviderConfig.Tagma(
        config.address(), new PublicKeys(config.keys().signing(), name.hash()), 0);
    try (Provider unauthenticated =
            config.open(0, TlsKey.generate("unknown owner"), Duration.ofMinutes(1));
        Provider expectingOtherKey =
            otherKeyConfig.open(0, archive.key.tls(), Duration.ofMinutes(1))) {
      assertThatThrownBy(unauthenticated::snapshots).isInstanceOf(IOException.class);
      assertThatThrownBy(expectingOtherKey::snapshots).hasMessageContaining("archive.yaml");
    }
  }

  /**
   * Restarts the provider, and asserts that it still has the object with at least its original
   * expiry.
   */
  private void assertIntact() throws IOException {
    provider.close();
    server.close();
    server = RunningProvider.start(ProviderFolder.read(tree), () -> {});
    provider = config.open(0, archive.key.tls(), Duration.ofMinutes(1));
    assertThat(provider.snapshots().hashes()).containsExactly(name.hash());
    assertThat(provider.read(name).filter(name::matches)).isPresent();
    assertThat(provider.expiry(name)).isGreaterThanOrEqualTo(expiry);
    assertThat(provider.capacity().orElseThrow().disks()).isEqualTo(2);
  }
}
