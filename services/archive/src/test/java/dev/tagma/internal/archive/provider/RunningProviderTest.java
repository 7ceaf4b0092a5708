package dev.tagma.internal.archive.provider;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.remote.Site;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.FreePorts;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A provider on a real port, against someone who has the owner's key. */
class RunningProviderTest extends ArchiveTestBase {
  private final byte[] bytes = random(1, 10_000);
  private final Name name = new Name(Name.Kind.SNAPSHOT, Digest.of(bytes));
  private final long expiry = Times.now(Clock.SYSTEM) + 10 * Times.DAY;
  private Site.Tagma site;
  private RunningProvider server;
  private Provider provider;

  @BeforeEach
  void start() throws IOException {
    Address address = new Address("127.0.0.1", FreePorts.find(1, 24_000));
    site = new Site.Tagma(
        address,
        ProviderFolder.create(
            tree, address, 2, new ProviderFolder.Owner(archive.key.owner(), 1L << 30)),
        0);
    server = RunningProvider.start(ProviderFolder.read(tree), () -> {});
    provider = site.open(0, archive.key.tls(), Duration.ofMinutes(1));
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
        .isInstanceOf(Provider.Refusal.class)
        .hasMessageContaining("do not have the hash");
    assertThat(provider.write(name, bytes, 1).orElseThrow().expiry()).isEqualTo(expiry);
    assertThat(provider.extend(name, 1).expiry()).isEqualTo(expiry);
    assertThatThrownBy(() -> provider.extend(name, Decoder.NUMBER_LIMIT - 1))
        .hasMessageContaining("keeps nothing for more than");
    assertThat(provider.extend(name, expiry + 1).expiry()).isEqualTo(expiry + 1);
    assertIntact();
  }

  @Test
  void noBytesThatTheOwnerSendsDoSoEither() throws Exception {
    Account account = new Account(
        archive.key.owner(),
        List.of(tree.resolve("data/disk-0/owner"), tree.resolve("data/disk-1/owner")),
        1L << 30,
        new Signatory(tree, message -> Bytes.of(new byte[64]), Clock.SYSTEM),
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
    Reception reception = new Reception(Map.of(link.peer(), account), Runnable::run);
    SplittableRandom random = new SplittableRandom(1);
    for (int i = 0; i < 3_000; i++) {
      Encoder request = new Encoder()
          .number(i)
          .tag(i % 10 == 0 ? random.nextInt(256) : 1 + random.nextInt(8))
          .value(name);
      for (int field = 1 + random.nextInt(3); field > 0; field--) {
        request.number(random.nextLong(1L << random.nextInt(40)));
      }
      reception.received(link, request.toArray(), () -> {});
    }
    assertThat(answers.get() + rejections.get()).isEqualTo(3_000);
    assertThat(List.of(answers.get(), rejections.get())).allMatch(count -> count > 50);
    assertIntact();
  }

  @Test
  void theLargestObjectGoesThereAndBack() throws IOException {
    byte[] large = random(2, Name.MAX_OBJECT_BYTES);
    Name shard = new Name(Name.Kind.SHARD, Digest.of(large));
    provider.write(shard, large, expiry);
    assertThat(provider.read(shard).filter(shard::names)).isPresent();
  }

  @Test
  void aStrangerIsTurnedAwayAndAProviderWithOtherKeysIsNotBelieved() throws IOException {
    Site impostor =
        new Site.Tagma(site.address(), new PublicKeys(site.keys().signing(), name.hash()), 0);
    try (Provider stranger = site.open(0, TlsKey.generate("stranger"), Duration.ofMinutes(1));
        Provider misled = impostor.open(0, archive.key.tls(), Duration.ofMinutes(1))) {
      assertThatThrownBy(stranger::snapshots).isInstanceOf(IOException.class);
      assertThatThrownBy(misled::snapshots).hasMessageContaining("archive.yaml");
    }
  }

  private void assertIntact() throws IOException {
    provider.close();
    server.close();
    server = RunningProvider.start(ProviderFolder.read(tree), () -> {});
    provider = site.open(0, archive.key.tls(), Duration.ofMinutes(1));
    assertThat(provider.snapshots()).containsExactly(name.hash());
    assertThat(provider.read(name).filter(name::names)).isPresent();
    assertThat(provider.expiry(name)).isGreaterThanOrEqualTo(expiry);
    assertThat(provider.offer().orElseThrow().disks()).isEqualTo(2);
  }
}
