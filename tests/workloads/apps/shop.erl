%% A page of a shop, for OTP's own web server. Usage: erl -run shop main PORT
-module(shop).
-export([main/1, do/1]).

do(_) ->
    Page = [io_lib:format("<li>~s: ~.2f~n", [string:titlecase("item " ++ integer_to_list(Number)), Number * 1.5])
            || Number <- lists:seq(1, 300)],
    {proceed, [{response, {200, lists:flatten(Page)}}]}.

main([Port]) ->
    inets:start(),
    {ok, _} = inets:start(httpd, [{port, list_to_integer(Port)}, {bind_address, {127, 0, 0, 1}}, {server_name, "shop"},
                        {server_root, "."}, {document_root, "."}, {modules, [shop]}]),
    timer:sleep(infinity).
