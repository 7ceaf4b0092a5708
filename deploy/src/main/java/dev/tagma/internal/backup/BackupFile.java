package dev.tagma.internal.backup;

import static dev.tagma.internal.codec.MalformedException.require;
import static java.nio.charset.StandardCharsets.US_ASCII;

import com.exceptionfactory.jagged.PayloadException;
import com.exceptionfactory.jagged.framework.armor.ArmoredDecodingException;
import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.text.Text;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.zip.CRC32C;

/**
 * Reads and writes backup files. A file has a magic string and a format version, followed by
 * frames, each with its length and CRC-32C. The first frame is the {@link Header}. Then come the
 * epoch certificates that lead to the header's epoch, one in each frame, and then frames with the
 * state's entries in key order. An empty frame ends each of these two parts. The whole file may be
 * encrypted with age.
 */
public final class BackupFile {
  private static final byte[] MAGIC = "TAGMBAK".getBytes(US_ASCII);
  private static final int FORMAT = 2;
  /** The format of release 0.1.0, in which the entries follow the header directly. */
  private static final int FORMAT_WITHOUT_EPOCHS = 1;
  /** A frame is ended once its entries reach this size. */
  private static final int FRAME_BYTES = 1 << 20;

  private static final int MAX_FRAME_BYTES = 64 << 20;
  /**
   * While a backup is loaded, entries are written to the store whenever they take this much memory.
   */
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * The first frame of a backup file, which says which cluster and checkpoint the state belongs to.
   *
   * @param certificate the signatures of f+1 replicas that have stored the checkpoint as stable, or
   *     an empty list if the state was computed from stopped replicas' disks
   */
  public record Header(ClusterConfig cluster, CheckpointId checkpoint, List<Signature> certificate)
      implements Encodable {
    static Header read(Decoder in) {
      return new Header(
          EpochChain.readFullEncoding(in), CheckpointId.read(in), Signature.readAll(in));
    }

    boolean hasValidCertificate() {
      return Signature.hasFPlusOneSigners(
          certificate, Ed25519Signatures.fastest(), cluster, SignatureDomain.STORED, checkpoint);
    }

    @Override
    public void writeTo(Encoder out) {
      out.value(EpochChain.fullEncoding(cluster)).value(checkpoint).list(certificate);
    }
  }

  private interface BodyReader<T> {
    T read(Header header, DataInputStream in) throws IOException;
  }

  private BackupFile() {}

  /**
   * Writes a store's state into a new backup file, and syncs it. Only the file's owner can read it.
   *
   * @param epochs the epoch certificates that lead to the header's epoch, the oldest first
   */
  static void write(
      Path file,
      Header header,
      List<EpochCertificate> epochs,
      OrderedStore store,
      AgeRecipients recipients)
      throws IOException {
    try (OutputStream stored =
            Files.newOutputStream(Files.createFile(file, KeyFolder.SECRET_FILE));
        DataOutputStream out =
            new DataOutputStream(new BufferedOutputStream(recipients.encryptTo(stored)));
        OrderedStore.Reader reader = store.reader()) {
      out.write(MAGIC);
      out.write(FORMAT);
      writeFrame(out, header.encode());
      for (EpochCertificate certificate : epochs) {
        writeFrame(out, certificate.encode());
      }
      writeFrame(out, new byte[0]);
      Iterator<Map.Entry<Bytes, Bytes>> entries =
          reader.scan(Bytes.EMPTY, Keyspace.SYSTEM.key(Bytes.EMPTY));
      while (entries.hasNext()) {
        Encoder frame = new Encoder();
        for (long bytes = 0; bytes < FRAME_BYTES && entries.hasNext(); ) {
          Map.Entry<Bytes, Bytes> entry = entries.next();
          frame.bytes(entry.getKey()).bytes(entry.getValue());
          bytes += entry.getKey().size() + entry.getValue().size();
        }
        writeFrame(out, frame.toArray());
      }
      writeFrame(out, new byte[0]);
    }
    Folders.sync(file);
  }

  /**
   * Reads a backup file's header. If the header has a certificate, it is checked against the
   * header's own keys. That finds damage, and only {@link TrustedCluster} finds a forgery.
   */
  public static Header header(BackupSource source) throws IOException {
    return header(source, (header, certificate) -> {});
  }

  /**
   * Reads a backup file's header, and passes it to a visitor with each of the file's epoch
   * certificates, the oldest first. Their signatures have not been verified.
   */
  static Header header(BackupSource source, BiConsumer<Header, EpochCertificate> visitor)
      throws IOException {
    return read(source, visitor, (header, in) -> header);
  }

  /**
   * Loads a backup file into an empty store, and checks that the result has the checkpoint id and
   * the configuration in the expected header.
   *
   * @param progress receives the percentage that is done
   */
  static StoredState load(
      BackupSource source, Header expected, OrderedStore store, IntConsumer progress)
      throws IOException {
    long size = Math.max(1, Files.size(source.file()));
    return read(source, (header, certificate) -> {}, (header, in) -> {
      CheckpointId checkpoint = expected.checkpoint();
      StoredState state = StoredState.empty(store, checkpoint.slot(), checkpoint.history());
      Writes writes = new Writes();
      long unstored = 0;
      long done = 0;
      for (byte[] frame = readFrame(in); frame.length > 0; frame = readFrame(in)) {
        unstored += readEntries(new Decoder(frame), writes);
        if (unstored >= FLUSH_BYTES) {
          state.storePartial(writes);
          writes = new Writes();
          unstored = 0;
        }
        done += frame.length;
        progress.accept((int) Math.min(99, 100 * done / size));
      }
      require(in.read() < 0, "something follows its end");
      StoredState.NextCheckpoint whole =
          state.computeNext(checkpoint.slot(), checkpoint.history(), writes);
      require(whole.checkpoint().equals(checkpoint), "its entries do not add up to its state root");
      state.store(whole);
      require(
          holdsConfiguration(store, expected),
          "its state is another cluster's, or another epoch's");
      progress.accept(100);
      return state;
    });
  }

  /**
   * Returns whether the configuration in a state equals the one in a header. The state root covers
   * only the state's copy, so this check is what authenticates the header's copy, which a restore
   * relies on.
   */
  static boolean holdsConfiguration(OrderedStore store, Header header) {
    return store
        .get(SystemKeys.CONFIGURATION)
        .equals(Optional.of(Bytes.of(header.cluster().encode())));
  }

  /** Adds a frame's entries to a set of writes, and returns how many bytes of memory they take. */
  private static long readEntries(Decoder frame, Writes into) {
    long cost = 0;
    while (frame.remaining() > 0) {
      Bytes key = frame.bytes(MAX_FRAME_BYTES);
      Optional<Bytes> value = Optional.of(frame.bytes(MAX_FRAME_BYTES));
      require(
          Keyspace.SYSTEM.contains(key) || Keyspace.SERVICE.contains(key),
          "a key is not of the replicated state");
      into.set(key, value);
      cost += Writes.cost(key, value);
    }
    return cost;
  }

  private static <T> T read(
      BackupSource source,
      BiConsumer<Header, EpochCertificate> epochVisitor,
      BodyReader<T> bodyReader)
      throws IOException {
    Path file = source.file();
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(source.open()))) {
      ConfigException.require(
          Arrays.equals(in.readNBytes(MAGIC.length), MAGIC),
          file + " is not a backup of a Tagma cluster");
      int format = in.readUnsignedByte();
      ConfigException.require(
          format == FORMAT || format == FORMAT_WITHOUT_EPOCHS,
          "%s has format %s, and this release reads up to %s; use the release that wrote it"
              .formatted(file, format, FORMAT));
      Header header = decode(readFrame(in), Header::read);
      require(
          header.certificate().isEmpty() || header.hasValidCertificate(),
          "its certificate is false");
      if (format != FORMAT_WITHOUT_EPOCHS) {
        for (byte[] frame = readFrame(in); frame.length > 0; frame = readFrame(in)) {
          epochVisitor.accept(header, decode(frame, EpochCertificate::read));
        }
      }
      return bodyReader.read(header, in);
    } catch (PayloadException | ArmoredDecodingException e) {
      throw new FatalException(
          file + " is damaged: its encrypted content has been altered, or ends early", e);
    } catch (EOFException e) {
      throw new FatalException(file + " is damaged: it ends early", e);
    } catch (MalformedException e) {
      throw new FatalException(file + " is damaged: " + e.getMessage(), e);
    }
  }

  /** Decodes a frame. A configuration that no cluster can have counts as damage of the file. */
  private static <T> T decode(byte[] frame, Function<Decoder, T> reader) {
    try {
      return Decoder.decode(frame, reader);
    } catch (ConfigException e) {
      throw new MalformedException(Text.reason(e));
    }
  }

  private static void writeFrame(DataOutputStream out, byte[] frame) throws IOException {
    out.writeInt(frame.length);
    out.writeInt(checksum(frame));
    out.write(frame);
  }

  private static byte[] readFrame(DataInputStream in) throws IOException {
    int length = in.readInt();
    int checksum = in.readInt();
    require(0 <= length && length <= MAX_FRAME_BYTES, "a frame has an impossible length");
    byte[] frame = new byte[length];
    in.readFully(frame);
    require(checksum(frame) == checksum, "a frame's checksum is wrong");
    return frame;
  }

  private static int checksum(byte[] frame) {
    CRC32C crc = new CRC32C();
    crc.update(frame);
    return (int) crc.getValue();
  }
}
