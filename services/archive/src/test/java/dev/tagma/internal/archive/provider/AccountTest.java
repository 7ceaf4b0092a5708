package dev.tagma.internal.archive.provider;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Proof;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.TestArchive;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.util.Clock;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class AccountTest extends ArchiveTestBase {
  private static final long QUOTA = 1 << 20;

  private final byte[] bytes = random(1, 100_001);
  private final Name name = new Name(Name.Kind.SHARD, Digest.of(bytes));
  private List<Path> disks;
  private Account account;
  private long tomorrow;

  @BeforeEach
  void open() throws IOException {
    disks =
        IntStream.range(0, 4).mapToObj(disk -> folder.resolve("disk-" + disk)).toList();
    account = new Account(
        archive.key.owner(),
        disks,
        QUOTA,
        new Signatory(folder, Ed25519Signatures.fastest().signer(TestArchive.secret(0)), archive),
        archive);
    tomorrow = Times.now(archive) + Times.DAY;
  }

  @Test
  void anyMDisksGiveAnObjectBackAndAChallengeMendsTheRest() throws IOException {
    account.write(name, bytes, tomorrow, 2);
    for (int first = 0; first < 4; first++) {
      for (int second = 0; second < first; second++) {
        Files.delete(file(first));
        flipAByte(file(second));
        assertThat(account.read(name))
            .hasValueSatisfying(read -> assertThat(read).isEqualTo(bytes));
        assertThat(account.challenge(name, name.hash()).orElseThrow().expiry()).isEqualTo(tomorrow);
      }
    }
    for (int disk = 0; disk < 3; disk++) {
      flipAByte(file(disk));
    }
    assertThat(account.challenge(name, name.hash()).orElseThrow().admitsLoss()).isTrue();
  }

  @Test
  void aSecondWriteLowersNeitherTheRedundancyNorTheLifeAlsoOfADamagedObject() throws IOException {
    account.write(name, bytes, tomorrow, 1);
    account.write(name, bytes, 1, 4);
    for (int disk = 0; disk < 4; disk++) {
      flipAByte(file(disk));
    }
    assertThat(account.write(name, bytes, 1, 4).expiry()).isEqualTo(tomorrow);
    for (int disk = 0; disk < 3; disk++) {
      Files.delete(file(disk));
    }
    assertThat(account.read(name)).isPresent();
  }

  @Test
  void theQuotaCountsEveryDiskOutlivesARestartAndIsFreedByExpiry() throws IOException {
    account.write(name, bytes, tomorrow, 1);
    byte[] large = random(2, 200_000);
    Name other = new Name(Name.Kind.SHARD, Digest.of(large));
    open();
    assertThatThrownBy(() -> account.write(other, large, tomorrow, 1))
        .hasMessage("the owner's quota of 1M is used up");
    account.write(name, bytes, tomorrow, 1);
    Path draft = Files.createFile(file(0).resolveSibling(name.hash() + Disks.DRAFT));

    archive.passDays(1);
    account.collect(Times.now(archive));
    assertThat(account.read(name)).isPresent();
    assertThat(draft).doesNotExist();
    archive.passDays(2);
    account.collect(Times.now(archive));
    assertThat(account.offer().orElseThrow().used()).isZero();
    account.write(other, large, tomorrow, 1);
  }

  @Test
  void aClockThatJumpsAheadDeletesNothingEarlyAlsoAcrossARestart() throws IOException {
    AtomicLong ahead = new AtomicLong();
    Clock jumping = new Clock() {
      @Override
      public long wallMillis() {
        return archive.wallMillis() + ahead.get();
      }

      @Override
      public long elapsedMillis() {
        return archive.elapsedMillis();
      }
    };
    DeletionClock running = new DeletionClock(folder, jumping);
    account.write(name, bytes, tomorrow + 9 * Times.DAY, 1);
    ahead.set(TimeUnit.DAYS.toMillis(400));
    account.collect(running.now());
    DeletionClock restarted = new DeletionClock(folder, jumping);
    archive.passDays(9);
    account.collect(restarted.now());
    assertThat(account.read(name)).isPresent();

    ahead.set(0);
    archive.passDays(3);
    account.collect(restarted.now());
    assertThat(account.read(name)).isEmpty();
  }

  @Test
  void damageToAHeaderNeverMakesAnObjectExpire() throws IOException {
    account.write(name, bytes, tomorrow + 100 * Times.DAY, 3);
    byte[] sound = Files.readAllBytes(file(0));
    archive.passDays(5);
    for (int at = 0; at < Part.HEADER_BYTES; at++) {
      byte[] damaged = sound.clone();
      damaged[at] = (byte) ~damaged[at];
      Files.write(file(0), damaged);
      account.collect(Times.now(archive));
      assertThat(account.read(name)).isPresent();
    }
  }

  @Test
  void aDiskThatCannotBeWrittenIsDoneWithoutWhileEnoughAreLeft() throws IOException {
    Files.createFile(disks.get(0));
    assertThatThrownBy(() -> account.write(name, bytes, tomorrow, 5))
        .hasMessage("disks-needed is 5, and it has 4");
    assertThat(account.write(name, bytes, tomorrow).orElseThrow().expiry()).isEqualTo(tomorrow);
    byte[] other = random(2, 10);
    assertThatThrownBy(
            () -> account.write(new Name(Name.Kind.SHARD, Digest.of(other)), other, tomorrow, 4))
        .hasMessage("too few of its disks can be written");
  }

  @Test
  void aClockThatIsSetBackConvictsNoHonestProviderAlsoAcrossARestart() throws IOException {
    Statement loss = account.extend(name, tomorrow);
    assertThat(loss.admitsLoss()).isTrue();
    for (int restarts = 0; restarts < 2; restarts++) {
      archive.passDays(-1);
      Proof proof = new Proof(
          Ed25519Signatures.fastest().publicKey(TestArchive.secret(0)),
          new Statement.Subject(archive.key.owner(), name),
          loss,
          account.write(name, bytes, loss.timeMillis() / 1000 + Times.DAY),
          Bytes.EMPTY);
      assertThat(proof.verdict()).isEmpty();
      open();
    }
    Files.writeString(folder.resolve(Signatory.FILE), "TAGMA LAST LOSS 2 1\n");
    assertThatThrownBy(this::open).hasMessageContaining("is damaged, or of a later release");
  }

  @Test
  void anObjectOfAnotherFormatIsNeitherSignedAwayNorWrittenOver() throws IOException {
    account.write(name, bytes, tomorrow, 4);
    byte[] later = Files.readAllBytes(file(0));
    later[7] = 2;
    CRC32C checksum = new CRC32C();
    checksum.update(later, 0, Part.HEADER_BYTES - 4);
    Files.write(
        file(0),
        ByteBuffer.wrap(later)
            .putInt(Part.HEADER_BYTES - 4, (int) checksum.getValue())
            .array());
    assertThatThrownBy(() -> account.challenge(name, name.hash()))
        .hasMessageContaining("has format 2");
    assertThatThrownBy(() -> account.write(name, bytes, tomorrow))
        .hasMessageContaining("has format 2");
    assertThat(file(0)).hasBinaryContent(later);
  }

  private Path file(int disk) {
    return disks
        .get(disk)
        .resolve("shards/" + name.hash().toString().substring(0, 2) + "/" + name.hash());
  }
}
