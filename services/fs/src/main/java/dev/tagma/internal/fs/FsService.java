package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.fs.calls.FootprintBuilder;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.DuplicateRequestCache;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.NfsStatusException;
import dev.tagma.internal.fs.store.StateAccess;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The replicated file system, which a cluster's configuration selects as the service {@code fs}.
 * Each command or query is an encoded {@link FsRequest}, and each result is an encoded
 * {@link FsResponse}. The results of commands are cached, so that a retransmitted NFS call does not
 * run twice.
 */
public final class FsService implements Service {
  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    FsRequest request = FsRequest.decode(command);
    CallId id = request
        .id()
        .orElseThrow(() -> new IllegalArgumentException("a query was sent as a command"));
    FsContext fs = new FsContext(new StateAccess(tx, tx), request.user(), id);
    if (request.procedure() == NfsProcedure.SWEEP) {
      return run(request, fs).encode();
    }
    DuplicateRequestCache cache = new DuplicateRequestCache(tx, id);
    return cache
        .find()
        // The response to the call's first run may have reported garbage and then been lost, so a
        // cached result always asks for a sweep.
        .map(result -> new FsResponse(FsResponse.Progress.LEFT_GARBAGE, result))
        .orElseGet(() -> {
          FsResponse response = run(request, fs);
          if (response.progress() != FsResponse.Progress.UNFINISHED) {
            cache.add(response.result());
          }
          return response;
        })
        .encode();
  }

  @Override
  public Bytes query(Bytes query, State state) {
    FsRequest request = FsRequest.decode(query);
    if (request.procedure().isCommand()) {
      throw new IllegalArgumentException("a command was sent as a query");
    }
    return run(request, new FsContext(new StateAccess(state, null), request.user(), CallId.NONE))
        .encode();
  }

  @Override
  public Footprint footprint(Bytes command) {
    FsRequest request = FsRequest.decode(command);
    CallId id = request.id().orElse(CallId.NONE);
    return request.decodeCall().declareFootprint(new FootprintBuilder(id)).build();
  }

  /**
   * Runs a call and saves its changes. An NFS error becomes an ordinary result, which carries the
   * error's status.
   */
  private static FsResponse run(FsRequest request, FsContext fs) {
    XdrWriter result = new XdrWriter().int32(NfsStatus.OK.code());
    try {
      request.decodeCall().run(fs, result);
    } catch (NfsStatusException failure) {
      fs.requireUnchanged();
      return new FsResponse(
          FsResponse.Progress.DONE, request.procedure().failureResult(failure.status()));
    } catch (FileBlocks.GrowthBlockedException e) {
      fs.save();
      return new FsResponse(FsResponse.Progress.UNFINISHED, Bytes.EMPTY);
    }
    fs.save();
    return new FsResponse(
        fs.blocks.leftGarbage() ? FsResponse.Progress.LEFT_GARBAGE : FsResponse.Progress.DONE,
        result.toBytes());
  }
}
