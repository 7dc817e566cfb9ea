%% Splits its time 75:25 under route, checkout and totals. Usage: erl -run cart main MODE SECONDS
-module(cart).
-export([main/1, prices/1, taxes/1]).

%% The scheduler runs after every 4,000 calls, so each call does enough to dwarf that.
-define(MIX(Sum), (((Sum) * 31 + 7) rem 65521)).

prices(Sum) -> prices(Sum, 15000).
prices(Sum, 0) -> Sum;
prices(Sum, Left) -> prices(?MIX(?MIX(?MIX(?MIX(?MIX(Sum + Left))))), Left - 1).

taxes(Sum) -> taxes(Sum, 5000).
taxes(Sum, 0) -> Sum;
taxes(Sum, Left) -> taxes(?MIX(?MIX(?MIX(?MIX(?MIX(Sum + Left))))), Left - 1).

%% A call in last place would leave no frame.
totals() ->
    Sum = prices(1), % the heavy call
    taxes(Sum) + 1.

checkout() -> totals() + 1.
route() -> checkout() + 1.

until(End, Work) ->
    case erlang:monotonic_time(millisecond) < End of
        true -> Work(), until(End, Work);
        false -> ok
    end.

%% This one allocates nothing, so no garbage collection reads its stack.
stay() -> case route() of 0 -> 0; _ -> stay() end.

descend(never, 1) -> stay() + 1;
descend(End, 1) -> until(End, fun route/0), 0;
descend(End, Depth) -> descend(End, Depth - 1) + 1.

recurse(End, 1) -> until(End, fun route/0), 0;
recurse(End, Depth) when Depth rem 3 == 0 -> recurse(End, Depth - 1) + 1;
recurse(End, Depth) -> recurse(End, Depth - 1) - 1.

sink(End, 1) -> Digits = lists:duplicate(3000, $7), until(End, fun() -> put(sum, parse(Digits)) end), 0;
sink(End, Depth) -> sink(End, Depth - 1) + 1.

%% The JIT has a way of calling C for each of these.
parse(Digits) -> list_to_float("0." ++ Digits) + 1.
compare(Left, Right) -> if Left < Right -> 1; Left =:= Right -> 2; true -> 3 end.
collect() -> garbage_collect(), 0.

%% Files are the work of a dirty scheduler. Opening a pipe waits for its other end.
save(File) -> ok = file:pwrite(File, 0, binary:copy(<<"x">>, 1 bsl 20)), 0.
await(Pipe) -> {ok, _} = file:open(Pipe, [read, raw]), 0.

%% A large heap is collected on a dirty scheduler, and a long list is measured in steps.
tidy(List) -> garbage_collect(), 0 * length(List).

%% Each version is purged once it has run, and the next takes its name and its place.
churn(Callee) ->
    Name = list_to_atom(lists:concat(["calls_", [hd(atom_to_list(Callee))], "_",
                                      1000 + erlang:unique_integer([positive, monotonic])])),
    Negated = fun(Function, Called, Arguments) ->
        {function, 1, Function, 0, [{clause, 1, [], [], [{op, 1, '-', {call, 1, Called, Arguments}}]}]}
    end,
    {ok, churned, Code} = compile:forms([
        {attribute, 1, module, churned}, {attribute, 1, export, [{run, 0}]},
        Negated(run, {atom, 1, Name}, []),
        Negated(Name, {remote, 1, {atom, 1, cart}, {atom, 1, Callee}}, [{integer, 1, 1}])]),
    code:load_binary(churned, "churn", Code),
    until(erlang:monotonic_time(millisecond) + rand:uniform(150), fun churned:run/0),
    code:delete(churned),
    code:purge(churned).

main([Mode, Seconds]) ->
    End = erlang:monotonic_time(millisecond) + round(1000 * list_to_float(Seconds)),
    case Mode of
        "split" -> until(End, fun route/0);
        "descend" -> descend(End, 200);
        "stay" -> descend(never, 200);
        "churn" -> until(End, fun() -> churn(prices), churn(taxes) end);
        "recurse" -> recurse(End, 10000);
        "save" -> {ok, File} = file:open("saved", [write, raw]),
                  until(End, fun() -> put(sum, save(File)) end);
        "tidy" -> List = lists:seq(1, 1000000),
                  until(End, fun() -> put(sum, tidy(List)) end);
        "abyss" -> sink(End, 50000);
        "await" -> put(sum, await("pipe"));
        "through_c" -> Digits = lists:duplicate(3000, $7),
                       Copy = binary_to_list(list_to_binary(Digits)),
                       until(End, fun() -> put(sum, parse(Digits) + compare(Digits, Copy) + collect()) end)
    end,
    halt().
