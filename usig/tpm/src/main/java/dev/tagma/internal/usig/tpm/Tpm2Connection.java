package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import tss.Tpm;
import tss.TpmDevice;
import tss.TpmHelpers;
import tss.tpm.GetCapabilityResponse;
import tss.tpm.TPML_HANDLE;
import tss.tpm.TPMT_SYM_DEF;
import tss.tpm.TPM_ALG_ID;
import tss.tpm.TPM_CAP;
import tss.tpm.TPM_HANDLE;
import tss.tpm.TPM_RC;
import tss.tpm.TPM_SE;

/**
 * A connection to a TPM 2.0. Most commands go through the TSS.Java library. Commands in an audit
 * session are encoded here, because the library cannot encode them.
 */
final class Tpm2Connection {
  private static final int ST_NO_SESSIONS = 0x8001;
  private static final int ST_SESSIONS = 0x8002;
  private static final int CC_GET_TEST_RESULT = 0x17c;
  private static final int PASSWORD_SESSION = 0x40000009;
  private static final int FIRST_LOADED_SESSION = 0x02000000;
  private static final int AUDIT_AND_CONTINUE = 0x81;
  private static final int NONCE_BYTES = 16;

  /**
   * The response codes of a TPM that is busy for now: YIELDED, TESTING, NV_RATE, RETRY and
   * NV_UNAVAILABLE. Retrying within an audit session is safe, because a command that fails does not
   * enter the audit digest.
   */
  private static final Set<Integer> BUSY = Set.of(0x908, 0x90a, 0x920, 0x922, 0x923);

  private final TpmChannel channel;
  private final Tpm tss = new Tpm();

  Tpm2Connection(TpmChannel channel) throws IOException {
    this.channel = channel;
    byte[] answer =
        channel.exchange(TpmChannel.command(ST_NO_SESSIONS, CC_GET_TEST_RESULT, new byte[0]));
    if (answer[0] != (byte) (ST_NO_SESSIONS >>> 8)) {
      throw new CounterRefusedException("the TPM is not of version 2.0; is it a tpm12?");
    }
    tss._setDevice(new TssDevice());
  }

  static TPM_HANDLE handle(int handle, byte[] password) {
    TPM_HANDLE authorised = new TPM_HANDLE(handle);
    authorised.AuthValue = password;
    return authorised;
  }

  /**
   * Returns whether a TPM error has one of the given codes. The bits that say which handle, session
   * or parameter caused the error are ignored.
   */
  static boolean hasCode(TpmChannel.ErrorResponseException failure, TPM_RC... codes) {
    int code = failure.code & (TpmHelpers.isFmt1(failure.code) ? 0xbf : 0x97f);
    return List.of(codes).stream().anyMatch(each -> each.toInt() == code);
  }

  <T> T call(Function<Tpm, T> command) throws IOException {
    try {
      return command.apply(tss);
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }

  void run(Consumer<Tpm> command) throws IOException {
    call(tpm -> {
      command.accept(tpm);
      return true;
    });
  }

  /**
   * Runs a command that needs a password. If the TPM rejects the password, throws a permanent
   * failure that names it by {@code passwordName}.
   */
  <T> T callWithPassword(String passwordName, TpmChannel.Attempt<T> command) throws IOException {
    try {
      return command.run();
    } catch (TpmChannel.ErrorResponseException failure) {
      if (hasCode(failure, TPM_RC.BAD_AUTH, TPM_RC.AUTH_FAIL)) {
        throw TpmPasswords.rejected(passwordName);
      }
      throw failure;
    }
  }

  /**
   * Returns the handles in use that have the same type as {@code first} and are not lower than it.
   */
  List<Integer> handles(int first) throws IOException {
    List<Integer> all = new ArrayList<>();
    for (boolean more = true; more; ) {
      int next = all.isEmpty() ? first : all.get(all.size() - 1) + 1;
      GetCapabilityResponse page = call(tpm -> tpm.GetCapability(TPM_CAP.HANDLES, next, 64));
      for (TPM_HANDLE handle : ((TPML_HANDLE) page.capabilityData).handle) {
        all.add(handle.handle);
      }
      more = page.moreData != 0;
    }
    return all;
  }

  TPM_HANDLE startSession() throws IOException {
    try {
      return call(Tpm2Connection::newSession);
    } catch (TpmChannel.ErrorResponseException failure) {
      if (!hasCode(failure, TPM_RC.SESSION_MEMORY)) {
        throw failure;
      }
      // The TPM runs out of sessions only if no resource manager is in use. It then has one user at
      // a time, so the loaded sessions were left by dead processes and can be flushed.
      for (int stale : handles(FIRST_LOADED_SESSION)) {
        run(tpm -> tpm.FlushContext(new TPM_HANDLE(stale)));
      }
      return call(Tpm2Connection::newSession);
    }
  }

  /**
   * Runs a command in an audit session, which adds the command and its response to the session's
   * digest.
   *
   * @param index the NV index that the command acts on, with its password, or an empty list for a
   *     command without one
   */
  void runAudited(TPM_HANDLE session, int code, List<TPM_HANDLE> index, byte[] parameters)
      throws IOException {
    TpmStruct body = new TpmStruct();
    TpmStruct sessions = new TpmStruct();
    for (TPM_HANDLE each : index) {
      body.u32(each.handle).u32(each.handle);
      sessions.u32(PASSWORD_SESSION).u16(0).u8(0).sized16(each.AuthValue);
    }
    // The audit session has no key and authorises nothing, so its HMAC can be empty.
    sessions.u32(session.handle).sized16(nonce()).u8(AUDIT_AND_CONTINUE).u16(0);
    body.sized32(sessions.toArray()).raw(parameters);
    execute(TpmChannel.command(ST_SESSIONS, code, body.toArray()));
  }

  private byte[] execute(byte[] command) throws IOException {
    return TpmChannel.retryWhileBusy(BUSY, () -> {
      byte[] response = channel.exchange(command);
      TpmChannel.body(TpmChannel.code(command), response);
      return response;
    });
  }

  private static TPM_HANDLE newSession(Tpm tpm) {
    return tpm.StartAuthSession(
            TPM_HANDLE.NULL,
            TPM_HANDLE.NULL,
            nonce(),
            new byte[0],
            TPM_SE.HMAC,
            new TPMT_SYM_DEF(),
            TPM_ALG_ID.SHA256)
        .handle;
  }

  private static byte[] nonce() {
    return KeyFolder.random(NONCE_BYTES).toByteArray();
  }

  /**
   * The adapter by which TSS.Java sends its commands over this connection. It throws for a failed
   * command itself, because TSS.Java would print the failure on standard output.
   */
  private final class TssDevice extends TpmDevice {
    private byte[] response = new byte[0];

    @Override
    public void dispatchCommand(byte[] command) {
      try {
        response = execute(command);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public byte[] getResponse() {
      return response;
    }

    @Override
    public boolean responseReady() {
      return true;
    }

    @Override
    public boolean connect() {
      return true;
    }

    @Override
    public void close() {}
  }
}
