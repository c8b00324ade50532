import { fromJSON } from '@grpc/proto-loader';

export const echoPackage = fromJSON({
  nested: {
    bench: {
      nested: {
        Message: { fields: { id: { type: 'string', id: 1 } } },
        Echo: { methods: { Echo: { requestType: 'Message', responseType: 'Message', comment: '' } } },
      },
    },
  },
});
